"""Measures malkin cluster.

cluster.py MALKIN score DIR...   against the families that the files' folders name
cluster.py MALKIN scale          on 10,000 and 100,000 made-up files, which it deletes again
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Hashable, Iterable
from math import comb
from pathlib import Path


def pairs(labels: Iterable[Hashable]) -> int:
    return sum(comb(count, 2) for count in Counter(labels).values())


def measure(malkin: str, folders: list[str]) -> None:
    started = time.monotonic()
    command = [malkin, "cluster", "-q", "--format", "jsonl", *folders]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        if status != 0:
            sys.exit("malkin cluster failed")
        output.seek(0)
        files = [json.loads(line) for line in output]
    families = [Path(file["path"]).parent.name for file in files]
    groups = [file.get("cluster", file["path"]) for file in files]
    related, grouped = pairs(families), pairs(groups)
    right = pairs(zip(families, groups, strict=True))
    chance = related * grouped / comb(len(files), 2)
    index = (right - chance) / ((related + grouped) / 2 - chance)
    print(
        f"{len(files)} files: adjusted Rand index {index:.3f}, {right} of {related} related pairs,",
        f"{grouped - right} wrong pairs; {usage.ru_utime + usage.ru_stime:.1f} s CPU,",
        f"{seconds:.1f} s wall, {usage.ru_maxrss // 1024} MiB",
    )


def make_up(folder: Path, count: int) -> None:
    """Writes 4 KB files that fill a profile. A fifth are one family, a fifth loners, and the rest families of 20."""
    for i in range(count):
        family = {0: "large", 1: f"loner-{i}"}.get(i % 5, f"family-{i % 5}-{i // 100}")
        shared = random.Random(family).randbytes(1800)
        own = random.Random(i).randbytes(1300)
        words = [part[at : at + 3].hex() for part in (shared, own) for at in range(0, 390, 3)]
        (folder / family).mkdir(exist_ok=True)
        (folder / family / f"{i}.bin").write_bytes(" ".join(words).encode() + shared[500:] + own[400:])


def main() -> None:
    malkin, job, *folders = sys.argv[1:]
    if job == "score":
        measure(malkin, folders)
        return
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            make_up(Path(folder), count)
            measure(malkin, [folder])


if __name__ == "__main__":
    main()
