#!/usr/bin/env bash
# Scores three voters, one small model under three prompts on two servers. Run it under with-llms.sh.
#
#   behaviour-eval.sh GOLD [FLAG...]
set -euo pipefail

voters=$(mktemp)
trap 'rm -f "$voters"' EXIT
cat >"$voters" <<END
voters:
  - {name: llama-default, api: openai, url: "$MALKIN_TEST_LLAMA", model: small, max_tokens: 32, timeout: 10m, concurrency: 1}
  - {name: llama-p1, api: openai, url: "$MALKIN_TEST_LLAMA", model: small, prompt: p1, max_tokens: 32, timeout: 10m, concurrency: 1}
  - {name: ollama-p5, api: ollama, url: "$MALKIN_TEST_OLLAMA", model: small, prompt: p5, max_tokens: 32, timeout: 10m, concurrency: 1}
END
"${MALKIN:-$(dirname "$0")/../bin/malkin}" behaviour eval --voters "$voters" "$@"
