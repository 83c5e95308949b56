"""Time every command on small and large inputs, to show what grows faster than its input. Run it with `make bench-scaling`."""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from programs import MALKIN, Argument, real_programs

SIZES = {"4 KB": 4 << 10, "1 MB": 1 << 20, "100 MB": 100 << 20, "1 GB": 1 << 30}


def measure(*command: Argument) -> str:
    """Return a process's time and peak memory. GNU time starts it, as a child of this process would inherit its peak."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode > 1:
        sys.exit(f"{command} failed: {done.stderr[-2000:]}")
    return f"{time.perf_counter() - start:.2f} s, {int(done.stderr.split()[-1]) // 1000} MB"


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


def on_a_set(work: Path, programs: list[Path], n: int) -> dict[str, str]:
    """The samples are 32 KB from real programs, patched. One of the ten made-up families is all near copies, as some real ones are."""
    data, model = work / "set", work / "set.malkin"
    sources = [p.read_bytes() for p in programs if p.stat().st_size > 1 << 19]
    for i in range(n):
        source, start = sources[i % len(sources)], random.randrange(1 << 18)
        content = bytearray(source[start:][: 32 << 10] if i % 10 else sources[0][: 32 << 10])
        content[random.randrange(len(content))] = random.randrange(256)
        (data / str(i % 10)).mkdir(parents=True, exist_ok=True)
        (data / str(i % 10) / str(i)).write_bytes(content)
    return {
        "data": measure(MALKIN, "data", data),
        "data, cached": measure(MALKIN, "data", data),
        "train --epochs 1": measure(MALKIN, "train", "--epochs", "1", data, "-o", model),
        "eval": measure(MALKIN, "eval", "--model", model, data),
        "scan": measure(MALKIN, "scan", "--model", model, data),
        "render": measure(MALKIN, "render", data, "-o", work / "views"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["files", "sets"], help="files, sets or both")
    programs = real_programs(2000)
    parts = {"files": (on_a_file, SIZES), "sets": (on_a_set, {"8,000 files": 8000, "80,000 files": 80_000})}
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
