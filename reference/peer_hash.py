"""What a user would run to triage files by hashes alone: peer_hash.py FOLDER

It prints the SHA-256 and the TLSH of each file below FOLDER, with a process on each core.
"""

import hashlib
import multiprocessing
import os
import sys
from pathlib import Path

import tlsh


def hashes(path: Path) -> str:
    data = path.read_bytes()
    return f"{path},{hashlib.sha256(data).hexdigest()},{tlsh.hash(data)}"


if __name__ == "__main__":
    paths = sorted(path for path in Path(sys.argv[1]).rglob("*") if path.is_file())
    with multiprocessing.Pool(os.cpu_count()) as pool:
        print("\n".join(pool.imap(hashes, paths, chunksize=4)))
