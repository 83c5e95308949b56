package behaviour

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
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

var unknownField = regexp.MustCompile(`field (\S+) not found in type [^\n]*`)

// LoadVoters reads a voters file.
func LoadVoters(path string) ([]Voter, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct{ Voters []Voter }
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %s", path, unknownField.ReplaceAllString(err.Error(),
			"there is no setting called $1 (under voters, each has name, api, url, model, weight and key_env; docs/behaviour.md lists the rest)"))
	} else if len(file.Voters) == 0 {
		return nil, fmt.Errorf("%s lists no voters", path)
	}
	for i, v := range file.Voters {
		if v.Prompt != "" && !slices.Contains(Prompts, strings.ToLower(v.Prompt)) && !filepath.IsAbs(v.Prompt) {
			file.Voters[i].Prompt = filepath.Join(filepath.Dir(path), v.Prompt)
		}
	}
	return file.Voters, nil
}

// ParseVoter reads the one-line form of a voter, API:MODEL or API:MODEL@URL.
func ParseVoter(text string) (Voter, error) {
	api, rest, ok := strings.Cut(text, ":")
	if !ok {
		return Voter{}, errors.New("a voter is API:MODEL or API:MODEL@URL, such as ollama:qwen3:4b or openai:qwen@http://127.0.0.1:8080/v1")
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
	data, err := os.ReadFile(path)
	var document yaml.Node
	if err == nil {
		err = yaml.Unmarshal(data, &document)
	}
	if err != nil {
		return nil, err
	}
	// LoadVoters has seen that the file is one key, with a list of mappings.
	for i, voter := range document.Content[0].Content[1].Content {
		at := 0
		for at < len(voter.Content) && voter.Content[at].Value != "weight" {
			at += 2
		}
		if at == len(voter.Content) {
			voter.Content = append(voter.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "weight"}, &yaml.Node{})
		}
		value := voter.Content[at+1]
		value.Kind, value.Tag, value.Value = yaml.ScalarNode, "", fmt.Sprintf("%.4f", weights[i])
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(&document)
	return out.Bytes(), err
}
