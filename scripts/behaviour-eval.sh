#!/usr/bin/env bash
# Scores the vote of the models that with-llms.sh serves: the first on llama-server, the others on ollama.
#
#   LLMS='OWNER/MODEL...' with-llms.sh behaviour-eval.sh GOLD.jsonl COUNT [FLAG...]
#
# It takes the first COUNT records that the classes give in turn, each in an order that is random but always the same.
# The flags go to `malkin behaviour eval`. The context is 2,048 tokens, so long records need --budget 3000 or less.
# It needs python3.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

python3 - "$1" "$2" >"$work/gold.jsonl" <<'END'
import collections, itertools, json, random, sys

with open(sys.argv[1]) as file:
    records = [json.loads(line) for line in file]
random.Random(1).shuffle(records)
classes = collections.defaultdict(list)
for record in records:
    classes[record["label"]].append(record)
in_turn = [record for turn in itertools.zip_longest(*classes.values()) for record in turn if record]
for record in in_turn[: int(sys.argv[2])]:
    print(json.dumps(record))
END

api=openai url=$MALKIN_TEST_LLAMA
echo voters: >"$work/voters.yaml"
for model in $MALKIN_TEST_MODELS; do
	echo "  - {api: $api, url: '$url', model: $model, context: 2048, max_tokens: 32, timeout: 1h, concurrency: 1}" >>"$work/voters.yaml"
	api=ollama url=$MALKIN_TEST_OLLAMA
done
"${MALKIN:-$(dirname "$0")/../bin/malkin}" behaviour eval --voters "$work/voters.yaml" "${@:3}" "$work/gold.jsonl"
