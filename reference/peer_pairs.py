"""What a user would run to relate files by TLSH: peer_pairs.py cluster|similar FOLDER

It hashes each file below FOLDER as peer_hash.py does, and compares all pairs, with a process on each core.
`cluster` prints each file's group, by single linkage. `similar` prints each file's five nearest.
"""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import tlsh

from peer_hash import hashes

NEAR = 50
TOP = 5

# Parsed digests compare several times faster than their text. The workers inherit them.
digests: list[tlsh.Tlsh] = []


def distances(i: int, others: list[tlsh.Tlsh]) -> np.ndarray:
    return np.fromiter(map(digests[i].diff, others), np.int32, len(others))


def near_earlier(i: int) -> np.ndarray:
    return np.flatnonzero(distances(i, digests[:i]) <= NEAR)


def nearest(i: int) -> list[int]:
    row = distances(i, digests)
    top = np.argpartition(row, TOP)[:TOP]
    return top[np.argsort(row[top])].tolist()


def link(neighbours: list[np.ndarray]) -> list[int]:
    groups = np.arange(len(neighbours))
    for i, near in enumerate(neighbours):
        if len(near):
            groups[np.isin(groups, groups[near])] = i
    return groups.tolist()


def main() -> None:
    job, folder = sys.argv[1:]
    fork = multiprocessing.get_context("fork")
    with fork.Pool() as pool:
        lines = pool.map(hashes, sorted(path for path in Path(folder).rglob("*") if path.is_file()), chunksize=4)
    lines = [line for line in lines if not line.endswith("TNULL")]
    for line in lines:
        digests.append(tlsh.Tlsh())
        digests[-1].fromTlshStr(line.rsplit(",", 1)[1])
    with fork.Pool() as pool:
        files = range(len(lines))
        answers = link(pool.map(near_earlier, files, chunksize=50)) if job == "cluster" else pool.map(nearest, files, chunksize=50)
    print("\n".join(f"{line},{answer}" for line, answer in zip(lines, answers, strict=True)))


if __name__ == "__main__":
    main()
