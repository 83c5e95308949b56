"""Measure verdicts on a collection of real programs, beside nearest neighbour by TLSH.

usage: verdicts.py MALKIN COLLECTION [--seeds 1 2 3] [--unrelated DIR]

COLLECTION holds a folder of class folders for each part that docs/results.md describes.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import tlsh

TLSH_REACH = 50
Answer = tuple[str, str, str]  # the truth, the best guess and the verdict


def run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return done.stdout


def scan(malkin: Path, model: Path, folder: Path) -> list[Answer]:
    results = json.loads(run(malkin, "scan", "--model", model, "--format", "json", "--facts=false", folder))
    files = [r for r in results if "!" not in r["path"] and "family" in r]
    return [(Path(r["path"]).parent.name, r["family"]["best"], r["family"]["verdict"]) for r in files]


def by_tlsh(known: list[tuple[str, str]], folder: Path) -> list[Answer]:
    answers = []
    for truth, digest in digests(folder):
        distance, best = min((tlsh.diff(digest, other), label) for label, other in known)
        answers.append((truth, best, best if distance <= TLSH_REACH else "unknown"))
    return answers


def digests(folder: Path) -> list[tuple[str, str]]:
    every = [(path.parent.name, tlsh.hash(path.read_bytes())) for path in sorted(folder.glob("*/*"))]
    return [(label, digest) for label, digest in every if digest != "TNULL"]


def known(answers: list[Answer]) -> str:
    guessed = sum(best == truth for truth, best, _ in answers)
    right = sum(verdict == truth for truth, _, verdict in answers)
    wrong = sum(verdict not in (truth, "unknown") for truth, _, verdict in answers)
    return f"best guess {guessed}, verdict right {right}, wrong {wrong}, of {len(answers)}"


def named(answers: list[Answer]) -> str:
    return f"{sum(verdict != 'unknown' for _, _, verdict in answers)} of {len(answers)} named"


def edited(malkin: Path, model: Path, folder: Path, *attack: object) -> str:
    report: dict[str, Any] = json.loads(run(malkin, "eval", "--all", "--model", model, "--format", "json", *attack, folder))
    return f"verdict right {report['attacks'][-1]['verdict_right']['count']}"


def pack_two_families(collection: Path, seed: int, out: Path) -> None:
    families = sorted((collection / "train").iterdir())
    large = [family for family in families if len(list(family.iterdir())) >= 8]
    packed = random.Random(seed).sample(large, 2)
    for family in families:
        source = collection / "train-upx" / family.name if family in packed else family
        shutil.copytree(source.resolve(), out / family.name, copy_function=os.symlink)


def measure(malkin: Path, collection: Path, unrelated: Path | None, seed: int, work: Path) -> None:
    def say(what: str, figure: str) -> None:
        print(f"seed {seed}, {what}: {figure}", flush=True)

    model, newer = work / "model.malkin", collection / "newer"
    run(malkin, "train", "--seed", seed, collection / "train", "-o", model)
    say("newer", known(scan(malkin, model, newer)))
    say("strangers", named(scan(malkin, model, collection / "strangers")))
    if unrelated:
        say(unrelated.name, named(scan(malkin, model, unrelated)))
    pattern = work / "pattern"
    pattern.write_bytes(b"\xde\xad\xbe\xefPADDING")
    say("10% put in front", edited(malkin, model, newer, "--attack", "shift", "--rate", 0.1))
    say("padded with a pattern", edited(malkin, model, newer, "--attack", "append", "--rate", 9, "--filler", pattern))
    say("padded with random bytes", edited(malkin, model, newer, "--attack", "append", "--rate", 9))

    began = time.perf_counter()
    run(malkin, "teach", "--model", model, collection / "novel-teach", "-o", model)
    say("teaching", f"{time.perf_counter() - began:.2f} s")
    say("novel-test", known(scan(malkin, model, collection / "novel-test")))
    say("newer, after teaching", known(scan(malkin, model, newer)))

    pack_two_families(collection, seed, work / "packed")
    run(malkin, "train", "--seed", seed, work / "packed", "-o", model)
    say("strangers-upx, with two packed families", named(scan(malkin, model, collection / "strangers-upx")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("malkin", type=Path)
    parser.add_argument("collection", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--unrelated", type=Path, help="a folder of further strangers")
    args = parser.parse_args()
    references = digests(args.collection / "train")
    print("TLSH, newer:", known(by_tlsh(references, args.collection / "newer")))
    print("TLSH, strangers:", named(by_tlsh(references, args.collection / "strangers")))
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as work:
            measure(args.malkin, args.collection, args.unrelated, seed, Path(work))


if __name__ == "__main__":
    main()
