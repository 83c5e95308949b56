"""Compare Malkin's facts with other readers', on every file under some folders: imports.py MALKIN FOLDER...

Hashes are checked against hashlib, py-tlsh and ppdeep, imports and exports against pefile,
the import hash against YARA-X, .NET names against dnfile, and shortcuts against LnkParse3.
"""

import hashlib
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import dnfile
import LnkParse3
import pefile
import ppdeep
import tlsh
import yara_x

MAX_NAMES = 1024
IMPHASH_RULE = yara_x.compile('import "pe" import "console" rule show { condition: console.log(pe.imphash()) }')


def libraries(pe: pefile.PE) -> list[tuple[str, bool, list[str]]]:
    tables = ((False, "DIRECTORY_ENTRY_IMPORT"), (True, "DIRECTORY_ENTRY_DELAY_IMPORT"))
    return [
        (entry.dll.decode(), delayed, [f.name.decode() if f.name else f"ord{f.ordinal}" for f in entry.imports])
        for delayed, table in tables
        for entry in getattr(pe, table, [])
    ]


def imphash(data: bytes) -> str:
    logged: list[str] = []
    scanner = yara_x.Scanner(IMPHASH_RULE)
    scanner.console_log(logged.append)
    scanner.scan(data)
    # Malkin gives no hash for a file without imports.
    return "".join(logged).replace(hashlib.md5().hexdigest(), "")


def check_hashes(data: bytes, facts: dict[str, Any]) -> dict[str, bool]:
    checks = {
        "hashes": (facts["md5"], facts["sha1"]) == (hashlib.md5(data).hexdigest(), hashlib.sha1(data).hexdigest()),
        "tlsh": facts.get("tlsh", "TNULL") == tlsh.hash(data),
    }
    if 4096 < len(data) <= 20_000:  # ppdeep is slow
        checks["ssdeep"] = facts.get("ssdeep") == ppdeep.hash(data)
    return checks


def check_pe(data: bytes, facts: dict[str, Any]) -> dict[str, bool]:
    try:
        pe = pefile.PE(data=data, fast_load=True)
    except pefile.PEFormatError:
        return {}
    pe.parse_data_directories(directories=[0, 1, 13])
    symbols = pe.DIRECTORY_ENTRY_EXPORT.symbols if hasattr(pe, "DIRECTORY_ENTRY_EXPORT") else []
    imports = [(i["library"], i.get("delayed", False), i["functions"]) for i in facts.get("imports", [])]
    return {
        "imports": imports == libraries(pe),
        "exports": facts.get("exports", []) == [s.name.decode() for s in symbols if s.name][:MAX_NAMES],
        "imphash": facts.get("imphash", "") == imphash(data),
    }


def check_assembly(data: bytes, facts: dict[str, Any]) -> dict[str, bool]:
    tables = dnfile.dnPE(data=data, clr_lazy_load=True).net.mdtables
    types = [f"{row.TypeNamespace}.{row.TypeName}".removeprefix(".") for row in tables.TypeDef.rows[1 : 1 + MAX_NAMES]]
    want = {"module": str(tables.Module.rows[0].Name), "types": types}
    if tables.Assembly:
        row = tables.Assembly.rows[0]
        want["name"] = str(row.Name)
        want["version"] = f"{row.MajorVersion}.{row.MinorVersion}.{row.BuildNumber}.{row.RevisionNumber}"
    return {"assembly": {"types": [], **facts.get("assembly", {})} == want}


def check_shortcut(data: bytes, facts: dict[str, Any]) -> dict[str, bool]:
    arguments = LnkParse3.lnk_file(indata=data).string_data.command_line_arguments()
    return {"shortcut": facts["shortcut"].get("arguments") == (arguments or None)}


def main() -> int:
    scan = subprocess.run([sys.argv[1], "scan", "-q", "--format", "jsonl", *sys.argv[2:]], capture_output=True, check=False)
    checked: Counter[str] = Counter()
    differing: Counter[str] = Counter()
    for result in map(json.loads, scan.stdout.splitlines()):
        path, facts = Path(result["path"]), result.get("facts")
        if not facts or not path.is_file():
            continue
        data = path.read_bytes()
        checks = check_hashes(data, facts)
        if data.startswith(b"MZ"):
            checks |= check_pe(data, facts)
        if facts.get("dotnet"):
            checks |= check_assembly(data, facts)
        if "shortcut" in facts:
            checks |= check_shortcut(data, facts)
        different = [name for name, same in checks.items() if not same]
        checked.update(checks.keys())
        differing.update(different)
        if different:
            print(path, "differs in", *different)
    for name, count in checked.items():
        print(f"{name}: {count} files, {differing[name]} differ")
    return int(bool(differing) or not checked)


if __name__ == "__main__":
    sys.exit(main())
