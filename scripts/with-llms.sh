#!/usr/bin/env bash
# Runs a command while a real ollama and a real llama-server serve small instruction-tuned models on loopback.
# It needs micromamba and curl.
#
#   LLMS='OWNER/MODEL...' with-llms.sh COMMAND...
#
# LLMS lists repositories of the Hugging Face hub. ollama serves them all, and llama-server the first.
# The command finds the servers in MALKIN_TEST_OLLAMA and MALKIN_TEST_LLAMA, and the models' names in MALKIN_TEST_MODELS.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

# Apart, since each brings its own libggml and ollama crashes on the other's.
conda_install ollama 'ollama=*=cpu*'
conda_install llama 'llama.cpp=*=cpu*'
ollama=$tools/ollama/bin/ollama

# import_model REPOSITORY NAME: downloads a model and has ollama convert it to 8-bit GGUF, once.
import_model() {
	"$ollama" show "$2" >/dev/null 2>&1 && return
	local weights=$tools/models/${1##*/} file
	mkdir -p "$weights"
	for file in config.json tokenizer.json tokenizer_config.json special_tokens_map.json model.safetensors; do
		[ -f "$weights/$file" ] && continue
		curl -fsSL "https://huggingface.co/$1/resolve/main/$file" -o "$weights/partial" || fail "cannot download $file of $1"
		mv "$weights/partial" "$weights/$file"
	done
	# One thread each: on a busy machine, threads that wait for each other are a hundred times slower.
	printf 'FROM %s\nPARAMETER num_thread 1\n' "$weights" >"$work/Modelfile"
	"$ollama" create "$2" -f "$work/Modelfile" -q q8_0 >"$work/create.log" 2>&1 || fail "ollama cannot import $1"
	rm -r "$weights"
}

ollama_port=$(free_port)
export OLLAMA_HOST=127.0.0.1:$ollama_port OLLAMA_MODELS=$tools/models/ollama OLLAMA_NO_CLOUD=1
start ollama "$ollama" serve
await "http://$OLLAMA_HOST/api/version"
models=()
for repository in ${LLMS:-HuggingFaceTB/SmolLM2-135M-Instruct}; do
	name=$(basename "$repository" | tr '[:upper:]' '[:lower:]')
	import_model "$repository" "$name"
	models+=("$name")
done

# The slots share one context, as they do when llama-server is started with its defaults.
gguf=$("$ollama" show "${models[0]}" --modelfile | sed -n 's/^FROM //p')
llama_port=$(free_port)
start llama "$tools/llama/bin/llama-server" -m "$gguf" --host 127.0.0.1 --port "$llama_port" -c 2048 -np 2 --kv-unified -t 1
await "http://127.0.0.1:$llama_port/health"

MALKIN_TEST_OLLAMA=http://$OLLAMA_HOST MALKIN_TEST_LLAMA=http://127.0.0.1:$llama_port/v1 MALKIN_TEST_MODELS=${models[*]} "$@"
