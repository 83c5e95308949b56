"""Measure the rules of a collection's train part with the real yara and YARA-X.

usage: rules.py MALKIN COLLECTION [--unrelated DIR] [--suffix=-upx] [--keep FILE.yar]

COLLECTION is as for verdicts.py. No file that is scored helps to choose a rule.
"""

import argparse
import json
import resource
import subprocess
import tempfile
from pathlib import Path

import yara_x


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def matches(rules: Path, folder: Path, family_of: dict[str, str]) -> set[tuple[Path, str]]:
    """Return each file that yara matches, with the rule's family."""
    command = ["yara", "--fail-on-warnings", "--recursive", str(rules), str(folder)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return {(Path(path), family_of[rule]) for rule, path in (line.split(" ", 1) for line in lines)}


def check_stated_hits(report: dict, found: set[tuple[Path, str]]) -> None:
    for rule in report["rules"]:
        matched = {path for path, family in found if family == rule["family"]}
        held_out = matched & {Path(name) for name in rule["held_out_samples"]}
        own = {path.read_bytes() for path in matched if path.parent.name == rule["family"]}
        stated = (rule["held_out"]["matched"], rule["chosen_from"]["matched"], rule["other_families"]["matched"])
        real = (len(held_out), len(own) - len(held_out), sum(path.parent.name != rule["family"] for path in matched))
        if stated != real:
            raise SystemExit(f"{rule['family']}: the rule states {stated}, and yara finds {real}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("malkin")
    parser.add_argument("collection", type=Path)
    parser.add_argument("--unrelated", type=Path, help="a folder of other clean programs")
    parser.add_argument("--suffix", default="", help="added to each part's name")
    parser.add_argument("--keep", type=Path, help="where to leave the rules")
    args = parser.parse_args()
    train, newer, strangers = (args.collection / (part + args.suffix) for part in ("train", "newer", "strangers"))

    with tempfile.TemporaryDirectory() as scratch:
        rules = args.keep or Path(scratch, "rules.yar")
        command = [args.malkin, "rule", "--format", "json", str(train), "-o", str(rules)]
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"{len(report['rules'])} rules in {usage.ru_utime + usage.ru_stime:.1f} s of CPU and {usage.ru_maxrss // 1024} MB")
        for skipped in report["skipped"]:
            print(f"  no rule for {skipped['family']}: {skipped['reason']}")

        compiler = yara_x.Compiler()
        compiler.add_source(rules.read_text())
        print(f"YARA-X warnings: {len(compiler.warnings())}")
        family_of = {rule["rule"]: rule["family"] for rule in report["rules"]}
        check_stated_hits(report, matches(rules, train, family_of))
        print("the stated hits equal yara's")

        found = matches(rules, newer, family_of)
        right = {path for path, family in found if path.parent.name == family}
        print(f"newer, right family: {len(right)} of {len(files_in(newer))}")
        print("  missed:", *(path.name for path in files_in(newer) if path not in right))
        wrong = {newer: {(path, family) for path, family in found if path.parent.name != family}}
        for folder in filter(None, (strangers, args.unrelated)):
            wrong[folder] = matches(rules, folder, family_of)
        for folder, pairs in wrong.items():
            print(f"{folder.name}, false matches: {len(pairs)} in {len(files_in(folder))} files")
            for path, family in sorted(pairs):
                print(f"  {path.name} as {family}")


if __name__ == "__main__":
    main()
