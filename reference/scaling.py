"""Time every command on small and large inputs, to show what grows faster than its input. Run it with `make bench-scaling`."""

import argparse
import csv
import os
import random
import re
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from programs import MALKIN, Argument, real_programs

SIZES = {"4 KB": 4 << 10, "1 MB": 1 << 20, "100 MB": 100 << 20, "1 GB": 1 << 30}


class Run(NamedTuple):
    """What a process took, and what it printed."""

    seconds: float
    cpu_seconds: float
    peak_mb: int
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.peak_mb} MB"


def run(*command: Argument) -> Run:
    """GNU time starts the process, as a child of this one would inherit its peak memory."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%U %S %M", *command], capture_output=True, text=True, check=False)
    if done.returncode > 1:
        sys.exit(f"{command} failed: {done.stderr[-2000:]}")
    user, system, peak_kb = done.stderr.split()[-3:]
    return Run(time.perf_counter() - start, float(user) + float(system), int(peak_kb) // 1000, done.stdout)


def measure(*command: Argument) -> str:
    return str(run(*command))


def table(columns: dict[str, dict[str, str]]) -> None:
    print(" | ".join(["", *columns]))
    for work in next(iter(columns.values())):
        print(" | ".join([work, *(column[work] for column in columns.values())]), flush=True)


def uploaded(work: Path, file: Path) -> str:
    """Return the time from the start of an upload to its result, and the service's peak memory."""
    command: list[Argument] = [MALKIN, "serve", "--data", work / "service", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        command, env={**os.environ, "MALKIN_TOKEN": "t" * 32}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        url = next(found[0] for line in server.stdout or [] if (found := re.search(r"http://[\d.:]+", line)))
        curl = ["curl", "-fsS", "-H", "Authorization: Bearer " + "t" * 32, "-F", f"file=@{file}", url + "/api/v1/samples?wait=true"]
        seconds = measure(*curl).split(",")[0]
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
        server.terminate()
    return f"{seconds}, {int(peak) // 1000} MB"


def on_a_file(work: Path, programs: list[Path], size: int) -> dict[str, str]:
    """The file is real programs, end to end."""
    file = work / "sample.bin"
    with file.open("wb") as out:
        while out.tell() < size:
            out.write(random.choice(programs).read_bytes()[: size - out.tell()])
    for packer in ("zip -q1 -P infected a.zip", "7z a -mx1 -pinfected a.7z", "tar -I 'gzip -1' -cf a.tar.gz"):
        subprocess.run(f"{packer} sample.bin", shell=True, cwd=work, stdout=subprocess.DEVNULL, check=True)
    return {
        "scan": measure(MALKIN, "scan", file),
        "scan --facts": measure(MALKIN, "scan", "--facts", file),
        **{f"scan {name}": measure(MALKIN, "scan", work / name) for name in ("a.zip", "a.7z", "a.tar.gz")},
        "render": measure(MALKIN, "render", file, "-o", work / "views"),
        "explain": measure(MALKIN, "explain", file, "-o", work / "report.html"),
        "serve": uploaded(work, file),
    }


def write_set(data: Path, programs: list[Path], n: int) -> Path:
    """The samples are 32 KB from real programs, patched. One of the ten made-up families is all near copies, as some real ones are."""
    sources = [p.read_bytes() for p in programs if p.stat().st_size > 1 << 19]
    for i in range(n):
        source, start = sources[i % len(sources)], random.randrange(1 << 18)
        content = bytearray(source[start : start + (32 << 10)] if i % 10 else sources[0][: 32 << 10])
        content[random.randrange(len(content))] = random.randrange(256)
        (data / str(i % 10)).mkdir(parents=True, exist_ok=True)
        (data / str(i % 10) / str(i)).write_bytes(content)
    return data


def on_a_set(work: Path, programs: list[Path], n: int) -> dict[str, str]:
    data, model = write_set(work / "set", programs, n), work / "set.malkin"
    return {
        "data": measure(MALKIN, "data", data),
        "data, cached": measure(MALKIN, "data", data),
        "train --epochs 1": measure(MALKIN, "train", "--epochs", "1", data, "-o", model),
        "eval": measure(MALKIN, "eval", "--model", model, data),
        "scan": measure(MALKIN, "scan", "--model", model, data),
        "render": measure(MALKIN, "render", data, "-o", work / "views"),
    }


def made_up_words(source: random.Random, n: int) -> list[bytes]:
    return ["".join(source.choices(string.ascii_letters, k=9)).encode() for _ in range(n)]


def write_families(folder: Path, families: range, each: int) -> Path:
    """Write made-up samples of 8 to 16 KB: noise around their family's 2 KB block, 30 of its 40 words, and 10 of their own."""
    for family in families:
        source = random.Random(family)
        block, words = source.randbytes(2048), made_up_words(source, 40)
        (folder / f"family{family}").mkdir(parents=True)
        for i in range(each):
            text = b"\0".join([b"", *random.sample(words, 30), *made_up_words(random.Random(random.random()), 10), b""])
            noise = random.randbytes(random.randint(8 << 10, 16 << 10) - len(block) - len(text))
            cut = random.randrange(len(noise))
            (folder / f"family{family}" / str(i)).write_bytes(noise[:cut] + block + text + noise[cut:])
    return folder


def in_use(model: Path, variants: Path, strangers: Path) -> dict[str, str]:
    """Time opening a model and its verdicts, and count those that are right."""
    scan: list[Argument] = [MALKIN, "scan", "--format", "csv", "--model", model]
    one = run(*scan, variants / "family0" / "0")
    many = run(*scan, variants)
    rows = list(csv.DictReader(many.output.splitlines()))
    right = sum(row["verdict"] == Path(row["path"]).parent.name for row in rows)
    others = [row["verdict"] for row in csv.DictReader(run(*scan, strangers).output.splitlines())]
    return {
        "model file": f"{model.stat().st_size / 1e6:.0f} MB",
        "open, and scan one file": str(one),
        "scan new variants": str(many),
        "each verdict": f"{1000 * (many.cpu_seconds - one.cpu_seconds) / (len(rows) - 1):.2f} ms of CPU",
        "new variants named right": f"{right} of {len(rows)}",
        "strangers named": f"{len(others) - others.count('unknown')} of {len(others)}",
    }


def on_families(work: Path, _programs: list[Path], families: int) -> dict[str, str]:
    """Make a model of families of 100 samples in both ways: by teaching a model of two other families, and by training."""
    data = write_families(work / "known", range(families), 100)
    variants = write_families(work / "variants", range(families), 5000 // families)
    strangers = write_families(work / "strangers", range(families, families + 200), 1)
    others = write_families(work / "others", range(families + 200, families + 202), 20)
    run(MALKIN, "train", "--epochs", "1", others, "-o", work / "small.malkin")
    ways: dict[str, list[Argument]] = {"teach": ["--model", work / "small.malkin"], "train": ["--epochs", "1"]}
    figures = {}
    for way, flags in ways.items():
        model = work / f"{way}.malkin"
        figures[way] = measure(MALKIN, way, *flags, data, "-o", model)
        figures |= {f"{way}: {name}": figure for name, figure in in_use(model, variants, strangers).items()}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["files", "sets", "families"], help="which of files, sets and families to time")
    programs = real_programs(2000)
    parts = {
        "files": (on_a_file, SIZES),
        "sets": (on_a_set, {"8,000 files": 8000, "80,000 files": 80_000}),
        "families": (on_families, {"500 samples": 5, "10,000 samples": 100, "100,000 samples": 1000}),
    }
    random.seed(1)
    for part in parser.parse_args().parts:
        timed, sizes = parts[part]
        columns = {}
        for name, size in sizes.items():
            with tempfile.TemporaryDirectory() as work:
                os.environ["XDG_CACHE_HOME"] = f"{work}/cache"
                columns[name] = timed(Path(work), programs, size)
        table(columns)


if __name__ == "__main__":
    main()
