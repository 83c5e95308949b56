"""Time Malkin beside its peers, in one run and on the same cores. Run it with `make bench`."""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bench_data
import bench_networks
import bench_scan

Part = Callable[[Path], None]

# These run on the machine's own programs and on made-up files.
PARTS: dict[str, Part] = {
    "python-stack": bench_networks.python_stack,
    "inference": bench_networks.inference,
    "training": bench_networks.training,
    "memory": bench_networks.memory,
}

# These also take a labelled collection.
PARTS_WITH_PROGRAMS: dict[str, Callable[[Path, Path], None]] = {
    "scans": bench_scan.scans,
    "archives": bench_scan.archives,
    "train": bench_data.train,
    "data": bench_data.data,
    "hunt": bench_data.hunt,
    "rule": bench_data.rule,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"which of {', '.join([*PARTS, *PARTS_WITH_PROGRAMS, 'cascade'])} to time; by default, all that can run")
    parser.add_argument("--programs", type=Path, metavar="DIR", help="a collection of real programs, with a folder for each family in DIR/train")
    parser.add_argument("--cascade", nargs=2, type=Path, metavar=("MODEL", "VIEWS"), help="a model with a cascade, and views that it has not seen")
    arguments = parser.parse_args()

    parts = dict(PARTS)
    if arguments.programs:
        parts |= {name: partial(part, programs=arguments.programs) for name, part in PARTS_WITH_PROGRAMS.items()}
    if arguments.cascade:
        model, samples = arguments.cascade
        parts["cascade"] = partial(bench_networks.cascade, model=model, samples=samples)
    for name in arguments.parts:
        if name not in parts:
            parser.error(f"{name} is not a part, or needs --programs or --cascade")

    warnings.simplefilter("ignore")
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as work:
            parts[name](Path(work))


if __name__ == "__main__":
    main()
