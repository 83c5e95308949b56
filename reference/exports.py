"""Load a scan's exports with PyMISP and the stix2 library, and compare them with its JSON: exports.py MALKIN SCAN-ARGUMENT..."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from typing import Any

import pymisp
import stix2

# Pairs counts each member's SHA-256 with its container's. A member that cannot be read has None.
Pairs = Counter[tuple[str, str | None]]


def scan(format_name: str, arguments: list[str]) -> str:
    return subprocess.run([sys.argv[1], "scan", "-q", "--format", format_name, *arguments], capture_output=True, check=False, text=True).stdout


def load_misp(text: str) -> tuple[int, Pairs]:
    event = pymisp.MISPEvent(strict_validation=True)
    event.load(text)
    for raw in json.loads(text)["Event"]["Object"]:
        # A strict object refuses attributes that its template does not have.
        strict = pymisp.MISPObject(raw["name"], strict=True)
        assert strict.template_uuid == raw["template_uuid"]
        for attribute in raw["Attribute"]:
            assert strict.add_attribute(attribute["object_relation"], attribute["value"]).type == attribute["type"]
        strict.to_json()
    hashes: dict[str, Any] = {o.uuid: next((a.value for a in o.get_attributes_by_relation("sha256")), None) for o in event.objects}
    pairs: Pairs = Counter()
    for o in event.objects:
        for reference in o.references:
            assert reference.referenced_uuid in hashes
            if reference.relationship_type == "contains":
                pairs[hashes[o.uuid], hashes[reference.referenced_uuid]] += 1
    return len(event.get_objects_by_name("file")), pairs


def load_stix(text: str) -> tuple[int, Pairs]:
    bundle = stix2.parse(text, allow_custom=False, version="2.1")
    objects = {o.id: o for o in bundle.objects}
    assert len(objects) == len(bundle.objects)
    for o in objects.values():
        assert all(value in objects for key, value in o.items() if key.endswith("_ref"))
    files = [o for o in objects.values() if o.type == "file"]
    pairs: Pairs = Counter()
    for file in files:
        for member in file.get("extensions", {}).get("archive-ext", {}).get("contains_refs", []):
            pairs[file.hashes["SHA-256"], objects[member].get("hashes", {}).get("SHA-256")] += 1
    return len(files), pairs


def check(arguments: list[str]) -> None:
    results = json.loads(scan("json", arguments))
    pairs: Pairs = Counter((r["parent_sha256"], r.get("sha256")) for r in results if "parent_sha256" in r)
    assert load_misp(scan("misp", arguments)) == (len(results), pairs)
    assert load_stix(scan("stix", arguments)) == (len(results), pairs)
    print(f"both libraries load {len(results)} files, {pairs.total()} of them members")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        check([empty])
    check(sys.argv[2:])
