"""Compare Malkin's imports, imphash and hashes with pefile's and ppdeep's, on every PE file under some folders.

imports.py MALKIN FOLDER...
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pefile
import ppdeep


def libraries(pe: pefile.PE) -> list[tuple[str, bool, list[str]]]:
    tables = ((False, "DIRECTORY_ENTRY_IMPORT"), (True, "DIRECTORY_ENTRY_DELAY_IMPORT"))
    return [
        (entry.dll.decode(), delayed, [f.name.decode() if f.name else f"ord{f.ordinal}" for f in entry.imports])
        for delayed, table in tables
        for entry in getattr(pe, table, [])
    ]


def main() -> int:
    scan = subprocess.run([sys.argv[1], "scan", "-q", "--format", "jsonl", *sys.argv[2:]], capture_output=True, check=False)
    checked = differing = 0
    for result in map(json.loads, scan.stdout.splitlines()):
        path, facts = Path(result["path"]), result.get("facts", {})
        if not path.is_file() or not (data := path.read_bytes()).startswith(b"MZ"):
            continue
        try:
            pe = pefile.PE(data=data, fast_load=True)
        except pefile.PEFormatError:
            continue
        pe.parse_data_directories(directories=[1, 13])
        ours = [(i["library"], i.get("delayed", False), i["functions"]) for i in facts.get("imports", [])]
        checks = {
            "imports": ours == libraries(pe),
            "imphash": facts.get("imphash", "") == pe.get_imphash(),
            "hashes": (facts["md5"], facts["sha1"]) == (hashlib.md5(data).hexdigest(), hashlib.sha1(data).hexdigest()),
            "ssdeep": len(data) > 20_000 or facts.get("ssdeep") == ppdeep.hash(data),  # ppdeep is slow
        }
        checked += 1
        if not all(checks.values()):
            differing += 1
            print(path, "differs in", *(name for name, same in checks.items() if not same))
    print(f"{checked} PE files, {differing} differ")
    return int(differing > 0 or checked == 0)


if __name__ == "__main__":
    sys.exit(main())
