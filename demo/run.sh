#!/usr/bin/env bash
# The tour that `make demo` gives. It needs no data and no network, and writes only to demo/out.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/bin:$PATH
out=demo/out

say() { printf '\n# %s\n' "$1"; }
# run shows a command and runs it. Exit code 1 only means that a family was named.
run() {
	echo "\$ $*"
	"$@" || [ $? -eq 1 ]
}

say "The built-in starter model, on real programs"
run malkin scan /bin/sh /bin/ls /bin/cat

say "Made-up, harmless families: five programs from this machine, each in many altered copies"
rm -rf $out
bin/standins $out
run malkin train --quiet --epochs 15 $out/families -o $out/demo.malkin | sed '/^Ablation/,$d'

say "Variants that it has not seen, and a program of no family"
run malkin scan --model $out/demo.malkin $out/new /bin/sh

say "A sixth family: unknown, until three samples teach it"
run malkin scan --model $out/demo.malkin $out/novel-new
run malkin teach --model $out/demo.malkin $out/novel -o $out/demo.malkin
run malkin scan --model $out/demo.malkin $out/novel-new

say "Why it says so"
set -- $out/new/*
run malkin explain --model $out/demo.malkin "$1" -o $out/report.html
