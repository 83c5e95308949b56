#!/usr/bin/env bash
# The tour that `make demo` gives. It needs no data and no network, and writes only to demo/out.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/bin:$PATH

say() { printf '\n# %s\n' "$1"; }
# run shows a command and runs it. Exit code 1 only means that a family was named.
run() {
	echo "\$ $*"
	"$@" || [ $? -eq 1 ]
}

say "The built-in starter model, on real programs"
run malkin scan /bin/sh /bin/ls /bin/cat

say "A heap with no labels: five harmless programs from this machine, each in many altered copies"
rm -rf demo/out
standins demo/out
cd demo/out
mkdir heap
number=0
for file in families/*/*; do
	number=$((number + 1))
	mv "$file" "heap/$number.bin"
done
rm -r families
run malkin cluster --quiet heap -o groups.csv --report groups.html

say "Name the groups, as you would in a spreadsheet, and train"
sed 's/,unnamed-group-/,family-/' groups.csv >labels.csv
run malkin train --quiet --epochs 15 labels.csv -o demo.malkin | sed '/^Ablation/,$d'

say "Variants that it has not seen, and a program of no family"
set -- new/*
run malkin scan --model demo.malkin "$1" "$3" /bin/sh
run malkin similar --quiet --in labels.csv --top 1 "$1"

say "A sixth family: unknown, until three samples teach it"
run malkin scan --quiet --model demo.malkin novel-new
run malkin teach --model demo.malkin novel -o demo.malkin
run malkin scan --quiet --model demo.malkin novel-new

say "A YARA rule for each family"
run malkin rule --quiet labels.csv -o families.yar

say "Why it says so"
run malkin explain --model demo.malkin "$1" -o report.html
