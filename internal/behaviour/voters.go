package behaviour

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/malkin-project/malkin/internal/llm"
)

// Voter is one entry of a voters file.
type Voter struct {
	Name string `yaml:"name"`
	// Weight is 1 if it is left out.
	Weight *float64 `yaml:"weight"`
	// Prompt is a built-in prompt's name or a template file, in place of the common one.
	Prompt     string `yaml:"prompt"`
	llm.Config `yaml:",inline"`
}

// LoadVoters reads a voters file.
func LoadVoters(path string) ([]Voter, error) {
	_, entries, err := readVotersFile(path)
	if err != nil {
		return nil, err
	}
	voters := make([]Voter, len(entries))
	for i, entry := range entries {
		if err := decodeVoter(entry, &voters[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	for i, v := range voters {
		if v.Prompt != "" && !slices.Contains(Prompts, strings.ToLower(v.Prompt)) && !filepath.IsAbs(v.Prompt) {
			voters[i].Prompt = filepath.Join(filepath.Dir(path), v.Prompt)
		}
	}
	return voters, nil
}

// ParseVoter reads the one-line form of a voter, API:MODEL or API:MODEL@URL.
func ParseVoter(text string) (Voter, error) {
	api, rest, ok := strings.Cut(text, ":")
	if !ok {
		return Voter{}, errors.New("a voter is API:MODEL or API:MODEL@URL, such as ollama:qwen3:4b-instruct or openai:qwen@http://127.0.0.1:8080/v1")
	}
	model, url, _ := strings.Cut(rest, "@")
	return Voter{Config: llm.Config{API: api, Model: model, URL: url}}, nil
}

func (v Voter) name() string { return cmp.Or(v.Name, v.Model) }

func (v Voter) weight() (float64, error) {
	if v.Weight == nil {
		return 1, nil
	} else if w := *v.Weight; w < 0 || math.IsNaN(w) || math.IsInf(w, 0) {
		return 0, errors.New("its weight must be a number from 0 up")
	}
	return *v.Weight, nil
}

// Reweigh returns a voters file with new weights, and all else, comments included, as it was.
func Reweigh(path string, weights []float64) ([]byte, error) {
	document, entries, err := readVotersFile(path)
	if err != nil {
		return nil, err
	}
	for i, voter := range entries {
		at := 0
		for at < len(voter.Content) && voter.Content[at].Value != "weight" {
			at += 2
		}
		if at == len(voter.Content) {
			voter.Content = append(voter.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "weight"}, &yaml.Node{})
		}
		value := voter.Content[at+1]
		value.Kind, value.Style, value.Tag, value.Value = yaml.ScalarNode, 0, "", fmt.Sprintf("%.4f", weights[i])
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(document)
	return out.Bytes(), err
}
