#!/usr/bin/env bash
# Makes schema1.tar.gz: a data folder as commit e423aef left it, and the answers that its API gave.
# Every sample is made up, of noise. Usage: schema1.sh MALKIN_OF_E423AEF
set -euo pipefail
malkin=$(realpath "$1") out=$(realpath "$(dirname "$0")")/schema1.tar.gz inbox=/tmp/inbox
mkdir $inbox
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf $inbox "$work"' EXIT
cd "$work"

noise() { head -c "$1" /dev/urandom; }
declare -A alphabet=([Alpha]='\001-\077' [Beta]='\100-\177' [benign]='\300-\377')
sample() { noise 16000 | LC_ALL=C tr -dc "${alphabet[$1]}"; }
hash() { sha256sum <"$1" | cut -c 1-64; }
api() { curl -sS --fail-with-body -H "Authorization: Bearer the-first-token" "http://127.0.0.1:18750/api/v1/$1" "${@:2}"; }
send() { api "$2" -X "$1" -H 'Content-Type: application/json' -d "$3"; }

for family in Alpha Beta benign; do
	mkdir -p set/$family
	for i in $(seq 150); do sample $family >"set/$family/$i"; done
done
seed=0
for name in first second; do
	"$malkin" train -q --narrow --plot-only --epochs 30 --split 10/80/10 --max-false-positives 0.9 --seed $((seed += 1)) set -o $name.malkin >/dev/null
done
# pick FAMILY ACTION NAME: makes samples until the first model gives one that action.
pick() {
	for _ in $(seq 20); do
		sample "$1" >"$3"
		[[ $("$malkin" scan -q -m first.malkin --format jsonl "$3") == *"\"action\":\"$2\""* ]] && return
	done
	return 1
}
for name in quarantined released allowed labelled-benign removed member; do pick Alpha quarantine $name; done
for name in passed labelled-family neighbour; do pick benign pass $name; done
for name in reviewed labelled-unknown never-sent; do seq $RANDOM 99999 | sed -n 1,700p >$name; done
sample Beta >by-second-model
zip -q archive.zip member neighbour

MALKIN_TOKEN=the-first-token "$malkin" serve -q --data data --model first.malkin --listen 127.0.0.1:18750 --watch $inbox --settle 100ms &
until api models 2>/dev/null; do sleep 1; done
sent=(quarantined released allowed labelled-{benign,family,unknown} passed reviewed archive.zip)
for name in "${sent[@]}"; do api 'samples?wait=true' -F "file=@$name"; done
install -D -m 640 removed $inbox/mail/removed
timeout 20 sh -c "while [ -e $inbox/mail/removed ]; do sleep 1; done"
send PUT "samples/$(hash labelled-benign)/label" '{"label": "benign"}'
send PUT "samples/$(hash labelled-family)/label" '{"label": "Gamma"}'
send PUT "samples/$(hash labelled-unknown)/label" '{"label": "unknown"}'
api "samples/$(hash released)/release" -X POST
for name in allowed never-sent; do api "allowed/$(hash $name)?note=$name" -X PUT; done
for role in submit analyst admin; do send POST tokens "{\"name\": \"a-$role\", \"role\": \"$role\"}"; done >tokens.jsonl
api "models/$(api models -F file=@second.malkin | grep -o 'second@[0-9a-f]*')/promote" -X POST
api 'samples?wait=true' -F file=@by-second-model

mkdir answers
for name in "${sent[@]}" removed by-second-model; do api "samples/$(hash "$name")" >"answers/sample-$name"; done
for list in models allowed tokens audit; do api $list >answers/$list; done
kill $! && wait
tar --owner=0 --group=0 --numeric-owner -czf "$out" data answers tokens.jsonl
