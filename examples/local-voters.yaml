# Three small models on a local Ollama. They are quick to try, and too small to trust.
voters:
  - api: ollama
    model: smollm2:1.7b
  - api: ollama
    model: smollm2:360m
  - api: ollama
    model: smollm2:135m
