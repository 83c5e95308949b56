"""Time scans beside the programs that a user would otherwise run: hashes, facts, `upx -d` and `7z t`."""

import shutil
import sys
from pathlib import Path

from peer_hash import is_packed
from programs import MALKIN, Argument, real_programs
from timing import best, folder, row, run

HERE = Path(__file__).resolve().parent
HASHES: list[Argument] = [sys.executable, HERE / "peer_hash.py"]
FACTS: list[Argument] = [sys.executable, HERE / "peer_facts.py"]
ARCHIVE_SIZE = 64 << 20


def files_below(top: Path) -> list[Path]:
    return sorted(path for path in top.rglob("*") if path.is_file())


def scan_command(work: Path, programs: Path) -> list[Argument]:
    """Return the start of a scan with the collection's own model."""
    model = work / "programs.malkin"
    run(MALKIN, "train", programs / "train", "-o", model)
    return [MALKIN, "scan", "--model", model]


def against_peers(name: str, scan: list[Argument], samples: Path, has_packed: bool = False) -> None:
    """Time both kinds of scan. Malkin scans a packed file in both its forms, so the peers are also timed doing that."""
    files = len(files_below(samples))
    print(f"{name}: {files:,} files; times are for one file")
    verdicts = best(3, *scan, "--format", "csv", samples) / files
    every_fact = best(3, *scan, "--format", "jsonl", samples) / files
    hashes = best(2, *HASHES, samples) / files
    row(f"scan, {name}", verdicts, "SHA-256 and py-tlsh alone", hashes, 2)
    row(f"every fact, {name}", every_fact, "SHA-256 and py-tlsh alone", hashes, 0.7)
    row(f"every fact, {name}", every_fact, "pefile, ssdeep and py-tlsh", run(*FACTS, samples) / files, 2)
    if has_packed:
        hashes = run(*HASHES, "--unpack", samples) / files
        row(f"scan, {name}", verdicts, "upx -d, then the hashes", hashes, 2)
        row(f"every fact, {name}", every_fact, "upx -d, then the hashes", hashes, 0.7)
        row(f"every fact, {name}", every_fact, "upx -d, then the facts", run(*FACTS, "--unpack", samples) / files, 2)


def scans(work: Path, programs: Path) -> None:
    """Time scans of the collection without and with its packed files, and of this machine's programs."""
    scan = scan_command(work, programs)
    unpacked = [path for path in files_below(programs) if not is_packed(path)]
    against_peers("unpacked programs", scan, folder(work / "unpacked", unpacked))
    against_peers("all programs", scan, programs, has_packed=True)
    against_peers("this machine's", scan, folder(work / "machine", real_programs(2000)))


def spread(files: list[Path], size: int) -> list[Path]:
    """Return files from all over a list that add up to about a size."""
    total = sum(path.stat().st_size for path in files)
    return files[:: max(total // size, 1)]


def against_7z(name: str, scan: list[Argument], work: Path, files: list[Path]) -> None:
    members = folder(work / "members", files)
    joined = work / "joined.exe"
    joined.write_bytes(b"".join(path.read_bytes() for path in files))
    print(f"{name}: {len(files)} files, {joined.stat().st_size / 1e6:.0f} MB; times are for one archive")
    archive = work / "archive.7z"
    for kind, content in (("one file", joined), ("solid", members)):
        for lock, flags in (("", []), (", encrypted", ["-pinfected"])):
            run("7z", "a", *flags, archive, content)
            row(f"7z, {kind}{lock}", best(3, *scan, "--format", "csv", archive), "7z t", best(3, "7z", "t", *flags, archive), 0.5)
            archive.unlink()
    shutil.rmtree(members)


def archives(work: Path, programs: Path) -> None:
    """Time scans of 7z archives of one large file and of many programs, with 7-Zip's default settings."""
    scan = scan_command(work, programs)
    against_7z("programs", scan, work, spread(files_below(programs / "train"), ARCHIVE_SIZE))
    against_7z("this machine's", scan, work, spread(real_programs(2000), ARCHIVE_SIZE))
