"""What a user would run to get a scan's facts from pefile, ssdeep and py-tlsh: peer_facts.py FOLDER

It prints a line of JSON for each file below FOLDER, with a process on each core. ssdeep is its C library, libfuzzy.
It does less than Malkin: no verdict, media type, URLs, addresses or .NET names, and only the hashes of a file that is not PE.
"""

import ctypes
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pefile
import tlsh

from peer_hash import print_each

LIBFUZZY = ctypes.CDLL("libfuzzy.so.2")
FUZZY_MAX_RESULT = 148
DIRECTORIES = [pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_" + name] for name in ("IMPORT", "EXPORT")]


def ssdeep(data: bytes) -> str:
    digest = ctypes.create_string_buffer(FUZZY_MAX_RESULT)
    if LIBFUZZY.fuzzy_hash_buf(data, ctypes.c_uint32(len(data)), digest) != 0:
        raise OSError("libfuzzy failed")
    return digest.value.decode()


def entropy(data: bytes) -> float:
    """NumPy counts many times faster than pefile's own get_entropy."""
    counts = np.bincount(np.frombuffer(data, np.uint8))
    shares = counts[counts > 0] / max(len(data), 1)
    return round(float(-(shares * np.log2(shares)).sum()), 3)


def text(name: bytes | None) -> str:
    return (name or b"").rstrip(b"\0").decode("latin-1")


def pe_facts(data: bytes) -> dict[str, Any]:
    pe = pefile.PE(data=data, fast_load=True)
    pe.parse_data_directories(directories=DIRECTORIES)
    libraries = getattr(pe, "DIRECTORY_ENTRY_IMPORT", [])
    exports = pe.DIRECTORY_ENTRY_EXPORT.symbols if hasattr(pe, "DIRECTORY_ENTRY_EXPORT") else []
    return {
        "machine": pe.FILE_HEADER.Machine,
        "entry": pe.OPTIONAL_HEADER.AddressOfEntryPoint,
        "dll": pe.is_dll(),
        "imphash": pe.get_imphash(),
        "sections": [[text(s.Name), s.PointerToRawData, s.SizeOfRawData, entropy(s.get_data())] for s in pe.sections],
        "imports": {text(library.dll): [text(function.name) for function in library.imports] for library in libraries},
        "exports": [text(symbol.name) for symbol in exports],
        "overlay": entropy(pe.get_overlay() or b""),
    }


def facts(path: Path) -> str:
    data = path.read_bytes()
    found: dict[str, Any] = {"path": str(path), "ssdeep": ssdeep(data), "tlsh": tlsh.hash(data)}
    for name in ("sha256", "sha1", "md5"):
        found[name] = hashlib.new(name, data).hexdigest()
    if data.startswith(b"MZ"):
        try:
            found |= pe_facts(data)
        except pefile.PEFormatError as error:
            found["warning"] = str(error)
    return json.dumps(found)


if __name__ == "__main__":
    print_each(facts)
