"""What a user would run to triage files by hashes alone: peer_hash.py [--unpack] FOLDER

It prints the SHA-256 and the TLSH of each file below FOLDER, with a process on each core.
With --unpack, it also does so for what `upx -d` makes of each packed file.
"""

import argparse
import hashlib
import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tlsh


def hashes(path: Path) -> str:
    data = path.read_bytes()
    return f"{path},{hashlib.sha256(data).hexdigest()},{tlsh.hash(data)}"


def is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return b"UPX!" in file.read(2048)


def with_content(describe: Callable[[Path], str], path: Path) -> str:
    """Describe a file, and its content too if UPX can unpack it."""
    lines = [describe(path)]
    if is_packed(path):
        with tempfile.TemporaryDirectory() as folder:
            content = Path(folder) / "unpacked"
            if subprocess.run(["upx", "-d", "-o", content, path], capture_output=True, check=False).returncode == 0:
                lines.append(describe(content))
    return "\n".join(lines)


def print_each(describe: Callable[[Path], str]) -> None:
    """Print what describe says of each file that the command line names."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--unpack", action="store_true")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if arguments.unpack:
        describe = partial(with_content, describe)
    paths = sorted(path for path in arguments.folder.rglob("*") if path.is_file())
    with multiprocessing.Pool(os.cpu_count()) as pool:
        print("\n".join(pool.imap(describe, paths, chunksize=4)))


if __name__ == "__main__":
    print_each(hashes)
