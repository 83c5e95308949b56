"""Time Malkin beside its peers, in one run and on the same cores. Run it with `make bench`."""

import argparse
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bench_data
import bench_networks
import bench_scan
from programs import MALKIN
from timing import run

Part = Callable[[Path], None]

# These run on the machine's own programs and on made-up files.
PARTS: dict[str, Part] = {
    "python-stack": bench_networks.python_stack,
    "inference": bench_networks.inference,
    "training": bench_networks.training,
    "memory": bench_networks.memory,
    "data": bench_data.data,
}

# These also take a labelled collection.
PARTS_WITH_PROGRAMS: dict[str, Callable[..., None]] = {
    "scans": bench_scan.scans,
    "archives": bench_scan.archives,
    "train": bench_data.train,
    "hunt": bench_data.hunt,
    "rule": bench_data.rule,
}


def stand_in_collection(work: Path) -> Path:
    """Return made-up families, for want of a real collection."""
    print("There is no --programs, so the rows on programs are of made-up families.")
    run(MALKIN.with_name("standins"), work)
    (work / "families").rename(work / "train")
    return work


def choose_parts(arguments: argparse.Namespace, scratch: Path) -> dict[str, Part]:
    programs = arguments.programs or stand_in_collection(scratch)
    parts = PARTS | {name: partial(part, programs=programs) for name, part in PARTS_WITH_PROGRAMS.items()}
    if arguments.cascade:
        model, samples = arguments.cascade
        parts["cascade"] = partial(bench_networks.cascade, model=model, samples=samples)
    for name in arguments.parts:
        if name not in parts:
            sys.exit(f"there is no part called {name}" if name != "cascade" else "that part needs --cascade")
    return {name: parts[name] for name in arguments.parts or parts}


def main() -> None:
    names = ", ".join([*PARTS, *PARTS_WITH_PROGRAMS, "cascade"])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"which of {names} to time; by default, all")
    parser.add_argument("--programs", type=Path, metavar="DIR", help="a collection of real programs, with a folder for each family in DIR/train")
    parser.add_argument("--cascade", nargs=2, type=Path, metavar=("MODEL", "VIEWS"), help="a model with a cascade, and views that it has not seen")
    arguments = parser.parse_args()

    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for part in choose_parts(arguments, Path(scratch)).values():
            with tempfile.TemporaryDirectory() as work:
                part(Path(work))


if __name__ == "__main__":
    main()
