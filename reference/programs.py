"""The programs that the benchmarks run, and those that they run on."""

import os
from pathlib import Path

MALKIN = Path(__file__).resolve().parent.parent / "bin" / "malkin"
Argument = str | Path


def real_programs(n: int) -> list[Path]:
    """Return programs and libraries of this machine, of up to 20 MB, spread evenly over all that there are."""
    found = []
    for top in ("/usr/bin", "/usr/sbin", "/usr/lib"):
        for path in sorted(Path(top).rglob("*")):
            if not path.is_symlink() and path.is_file() and os.access(path, os.R_OK) and 4096 < path.stat().st_size < 20e6:
                with path.open("rb") as f:
                    found += [path] * f.read(4).startswith((b"MZ", b"\x7fELF"))
    return [found[i * len(found) // n] for i in range(n)]
