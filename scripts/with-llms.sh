#!/usr/bin/env bash
# Runs a command while a real ollama and a real llama-server serve a small instruction-tuned model on loopback.
# The command finds them in MALKIN_TEST_OLLAMA and MALKIN_TEST_LLAMA. It needs micromamba and curl.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

repository=${LLM:-HuggingFaceTB/SmolLM2-135M-Instruct}
weights=$tools/models/${repository##*/}
# Apart, since each brings its own libggml and ollama crashes on the other's.
conda_install ollama 'ollama=*=cpu*'
conda_install llama 'llama.cpp=*=cpu*'
mkdir -p "$weights"
for file in config.json tokenizer.json tokenizer_config.json special_tokens_map.json model.safetensors; do
	[ -f "$weights/$file" ] || {
		curl -fsSL "https://huggingface.co/$repository/resolve/main/$file" -o "$work/download"
		mv "$work/download" "$weights/$file"
	}
done

ollama_port=$(free_port)
export OLLAMA_HOST=127.0.0.1:$ollama_port OLLAMA_MODELS=$tools/models/ollama OLLAMA_NO_CLOUD=1
start ollama "$tools/ollama/bin/ollama" serve
await "http://$OLLAMA_HOST/api/version"
# One thread each: on a busy machine, threads that wait for each other are a hundred times slower.
printf 'FROM %s\nPARAMETER num_thread 1\n' "$weights" >"$work/Modelfile"
"$tools/ollama/bin/ollama" create small -f "$work/Modelfile" -q q8_0 >"$work/create.log" 2>&1 || fail "ollama cannot import $repository"

# ollama has converted the weights to GGUF, which is what llama-server reads.
gguf=$("$tools/ollama/bin/ollama" show small --modelfile | sed -n 's/^FROM //p')
llama_port=$(free_port)
start llama "$tools/llama/bin/llama-server" -m "$gguf" --host 127.0.0.1 --port "$llama_port" -c 8192 -np 2 -t 1
await "http://127.0.0.1:$llama_port/health"

MALKIN_TEST_OLLAMA=http://$OLLAMA_HOST MALKIN_TEST_LLAMA=http://127.0.0.1:$llama_port/v1 "$@"
