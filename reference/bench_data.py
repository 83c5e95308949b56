"""The rows of `make bench` for the commands that read whole sets: train, data, cluster, similar and rule."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

from programs import MALKIN, Argument, real_programs
from scaling import write_set
from timing import best, row, run

HERE = Path(__file__).resolve().parent
RELEASE = "e423aef"
HEAP_FILES = 10_000


def with_cache(cache: Path, *command: Argument) -> float:
    """Time a command that keeps its caches in a folder of their own."""
    before = os.environ.copy()
    os.environ["XDG_CACHE_HOME"] = str(cache)
    try:
        return run(*command)
    finally:
        os.environ.clear()
        os.environ.update(before)


def cold(work: Path, *command: Argument) -> float:
    seconds = with_cache(work / "cold", *command)
    shutil.rmtree(work / "cold", ignore_errors=True)
    return seconds


def release(work: Path) -> Path:
    """Return the released program that MALKIN_RELEASE names, or build it from the history."""
    if named := os.environ.get("MALKIN_RELEASE"):
        return Path(named)
    source = work / RELEASE
    source.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=HERE.parent, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    subprocess.run(["make", "build"], cwd=source, stdout=subprocess.DEVNULL, check=True)
    return source / "bin" / "malkin"


def train(work: Path, programs: Path) -> None:
    old = release(work)
    arguments: list[Argument] = ["train", programs / "train", "-o", work / "model.malkin"]
    for cache in ("cold", "warm"):
        ours = with_cache(work / "ours", MALKIN, *arguments)
        theirs = with_cache(work / "theirs", old, *arguments)
        row(f"train, with a {cache} cache", ours, RELEASE, theirs, 2)


def data(work: Path) -> None:
    """The sets are made up: see scaling.write_set."""
    random.seed(1)
    sources = real_programs(2000)
    seconds = []
    for n in (8000, 80_000):
        command: list[Argument] = [MALKIN, "data", write_set(work / str(n), sources, n)]
        with_cache(work / "cache", *command)
        seconds.append(min(with_cache(work / "cache", *command) for _ in range(2)))
    few, many = seconds
    print(f"data on 80,000 cached files: {many:.2f} s, {many / few:.1f} times the {few:.2f} s of 8,000  (target 12 times at most)", flush=True)


def write_heap(heap: Path, programs: Path) -> str:
    """Write real programs, and fill up with made-up variants of those under 1 MB. Return what the heap holds."""
    real = sorted({*real_programs(HEAP_FILES // 2), *(path for path in (programs / "train").rglob("*") if path.is_file())})
    # An edit would damage a zip that a program carries, and Malkin would rightly exit with 2.
    small = [path for path in real if path.stat().st_size < 1 << 20 and b"PK\3\4" not in path.read_bytes()]
    source = random.Random(1)
    heap.mkdir()
    for i, path in enumerate(real):
        shutil.copyfile(path, heap / f"real-{i:05}")
    for i in range(HEAP_FILES - len(real)):
        content = bytearray(source.choice(small).read_bytes())
        for _ in range(4):  # each replaces up to 2% of the file with up to 2% of noise
            at, most = source.randrange(1024, len(content)), len(content) // 50
            content[at : at + source.randrange(most)] = source.randbytes(source.randrange(most))
        (heap / f"variant-{i:05}").write_bytes(content)
    size = sum(path.stat().st_size for path in heap.iterdir())
    return f"{len(real):,} real programs and {HEAP_FILES - len(real):,} made-up variants of them, {size / 1e6:,.0f} MB"


def hunt(work: Path, programs: Path) -> None:
    heap = work / "heap"
    print("cluster and similar, on", write_heap(heap, programs), flush=True)
    jobs: dict[str, list[Argument]] = {"cluster": [heap], "similar": ["--in", heap, heap]}
    for job, arguments in jobs.items():
        ours = min(cold(work, MALKIN, job, "--format", "jsonl", *arguments) for _ in range(2))
        theirs = best(2, sys.executable, HERE / "peer_pairs.py", job, heap)
        row(f"{job}, {HEAP_FILES:,} files", ours, "py-tlsh with all pairs", theirs, 5)


def rule(work: Path, programs: Path) -> None:
    seconds = cold(work, MALKIN, "rule", programs / "train", "-o", work / "rules.yar")
    print(f"rule, with a cold cache: {seconds:.2f} s  (target under 10 s)", flush=True)
