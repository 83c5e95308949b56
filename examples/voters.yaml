# The paper's four models. The weights are its Table 3 accuracies, which its equation 6 turns into shares;
# `malkin behaviour calibrate` works out your own. The last two voters send samples to OpenAI.
voters:
  - name: qwen
    api: ollama
    url: http://127.0.0.1:11434
    model: qwen3:4b-instruct-2507-q4_K_M
    weight: 0.695
  - name: codellama # the paper drops this one from its final ensemble
    api: ollama
    url: http://127.0.0.1:11434
    model: codellama:7b-instruct
    weight: 0.420
  - name: gpt-4.1
    api: openai
    url: https://api.openai.com/v1
    model: gpt-4.1
    key_env: OPENAI_API_KEY
    weight: 0.710
  - name: gpt-5.1
    api: openai
    url: https://api.openai.com/v1
    model: gpt-5.1
    reasoning_effort: none
    key_env: OPENAI_API_KEY
    weight: 0.675
