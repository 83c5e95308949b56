"""Write the model files of a release, and its results on made-up inputs, into the current folder.

usage: make.py MALKIN
"""

import io
import random
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

MODELS = {
    "triview": ["--recipe", "triview", "--epochs", "60", "--edits", "0", "--max-false-positives", "0.9"],
    "plot-only": ["--recipe", "triview", "--plot-only", "--row-width", "nataraj", "--epochs", "2"],
    "threatvision": [
        "--recipe",
        "threatvision",
        "--wavelet",
        "db2",
        "--levels",
        "2",
        "--weights",
        "5,3,2",
        "--adaptive",
        "--cascade",
        "--epochs",
        "1",
    ],
    "convnext": ["--recipe", "convnext", "--epochs", "1"],
    "swin": ["--recipe", "swin", "--epochs", "1"],
    "convnext-swin": ["--recipe", "convnext-swin", "--epochs", "1", "--fusion-epochs", "1"],
}


def sample(family: str, number: int) -> bytes:
    block = random.Random(family).randbytes(64) * 48
    own = random.Random(f"{family} {number}")
    return own.randbytes(1100) + block + own.randbytes(400)


def main(malkin: str) -> None:
    with tempfile.TemporaryDirectory() as folder, tarfile.open("models.tar.gz", "w:gz") as out:
        work = Path(folder)
        (work / "inputs").mkdir()
        for family in ("Alpha", "Beta", "clean"):
            (work / "data" / family).mkdir(parents=True)
            for number in range(24):
                (work / "data" / family / str(number)).write_bytes(sample(family, number))
        for family in ("Alpha", "Beta", "clean", "stranger"):
            (work / "inputs" / family).write_bytes(sample(family, 100))
        for name, flags in MODELS.items():
            subprocess.run([malkin, "train", "-q", "--narrow", *flags, "data", "-o", f"{name}.malkin"], cwd=work, check=True)
            scan = [malkin, "scan", "-q", "-m", f"{name}.malkin", "--format", "json", "--facts=false", "inputs"]
            (work / f"{name}.json").write_bytes(subprocess.run(scan, cwd=work, stdout=subprocess.PIPE, check=False).stdout)
        for path in sorted([*work.glob("*.*"), *work.glob("inputs/*")]):
            entry = tarfile.TarInfo(str(path.relative_to(work)))
            entry.size = path.stat().st_size
            out.addfile(entry, io.BytesIO(path.read_bytes()))


if __name__ == "__main__":
    main(sys.argv[1])
