"""What every benchmark needs: timing a process, and printing a row of the table."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from programs import MALKIN, Argument


def run(*command: Argument) -> float:
    """Run a whole process, and return its seconds."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode > (1 if command[0] == MALKIN else 0):
        sys.exit(f"{command} failed: {done.stderr.decode()[-2000:]}")
    return time.perf_counter() - start


def best(times: int, *command: Argument) -> float:
    return min(run(*command) for _ in range(times))


def row(work: str, ours: float, peer: str, theirs: float, target: float) -> None:
    ratio = theirs / ours
    print(f"{work:<38} {1000 * ours:9.2f} ms  {peer:<26} {1000 * theirs:9.2f} ms  {ratio:6.2f}x  (target {target:g}x)", flush=True)


def folder(path: Path, files: list[Path]) -> Path:
    path.mkdir(parents=True)
    for i, file in enumerate(files):
        shutil.copyfile(file, path / f"{i:05}")
    return path
