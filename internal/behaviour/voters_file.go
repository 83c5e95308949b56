package behaviour

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/malkin-project/malkin/internal/table"
)

const (
	aText   = "one piece of text"
	aNumber = "a number, such as 0.5"
	aCount  = "a whole number, such as 4"
	aSwitch = "true or false"
)

// settings says what each setting of a voter must be.
var settings = map[string]string{
	"name": aText, "prompt": aText, "api": aText, "url": aText, "model": aText, "key_env": aText, "reasoning_effort": aText, "think": aText,
	"weight": aNumber, "requests_per_minute": aNumber,
	"max_tokens": aCount, "context": aCount, "retries": aCount, "concurrency": aCount,
	"unconstrained": aSwitch, "timeout": "a time with its unit, such as 90s or 5m",
}

// syntaxCauses are what people paste into YAML, and its parser's errors do not name.
var syntaxCauses = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`(?m)^ *\t`), "YAML is indented with spaces, and this file has tabs"},
	{regexp.MustCompile("(?m)^```"), "remove the lines that start with ```"},
	{regexp.MustCompile(`\x{a0}`), "the file has a no-break space, where YAML needs a plain one"},
}

// readVotersFile returns a voters file's document, and the entry of each voter in it.
func readVotersFile(path string) (document *yaml.Node, entries []*yaml.Node, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(table.Text(f))
	if err != nil {
		return nil, nil, err
	}
	document = new(yaml.Node)
	err = yaml.Unmarshal(data, document)
	for _, known := range syntaxCauses {
		if err != nil && known.pattern.Match(data) {
			err = fmt.Errorf("%w; %s", err, known.cause)
		}
	}
	if err == nil {
		entries, err = voterEntries(document)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(entries) == 0 {
		return nil, nil, fmt.Errorf("%s lists no voters", path)
	}
	return document, entries, nil
}

func voterEntries(document *yaml.Node) (entries []*yaml.Node, err error) {
	if len(document.Content) == 0 {
		return nil, nil
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode {
		return nil, errors.New(`it must start with "voters:", above a list`)
	}
	for pair := range slices.Chunk(top.Content, 2) {
		key, list := pair[0], pair[1]
		switch {
		case key.Value != "voters":
			return nil, unknownSetting(key)
		case entries != nil:
			return nil, fmt.Errorf("line %d: voters is given twice", key.Line)
		case list.Kind != yaml.SequenceNode && list.Tag != "!!null":
			return nil, fmt.Errorf(`line %d: voters must be a list, in which each voter starts with "- "`, key.Line)
		}
		entries = list.Content
	}
	return entries, nil
}

func unknownSetting(key *yaml.Node) error {
	return fmt.Errorf("line %d: there is no setting called %s (under voters, each has name, api, url, model, weight and key_env; docs/behaviour.md lists the rest)", key.Line, key.Value)
}

// decodeVoter reads a voter, and names the setting that it cannot read.
func decodeVoter(entry *yaml.Node, v *Voter) error {
	if err := checkSettings(entry, 0); err != nil {
		return err
	}
	return entry.Decode(v)
}

// checkSettings tries each setting of a voter, and those that it merges in with "<<". It takes the quotes off numbers.
func checkSettings(entry *yaml.Node, depth int) error {
	const maxDepth = 8
	switch {
	case depth > maxDepth:
		return fmt.Errorf("line %d: a voter refers to itself, or through too many others", entry.Line)
	case entry.Kind == yaml.AliasNode:
		return nil // its settings are checked where they stand
	case entry.Kind == yaml.SequenceNode && depth > 0:
		for _, merged := range entry.Content {
			if err := checkSettings(merged, depth+1); err != nil {
				return err
			}
		}
		return nil
	case entry.Kind != yaml.MappingNode:
		return fmt.Errorf(`line %d: a voter must be settings, such as "api: ollama" and "model: qwen3:4b-instruct"`, entry.Line)
	}
	for pair := range slices.Chunk(entry.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Value == "<<" {
			if err := checkSettings(value, depth+1); err != nil {
				return err
			}
			continue
		}
		kind, known := settings[key.Value]
		if !known {
			return unknownSetting(key)
		}
		if kind != aText && value.Kind == yaml.ScalarNode {
			value.Style, value.Tag, value.Value = 0, "", strings.TrimSpace(value.Value)
		}
		alone := yaml.Node{Kind: yaml.MappingNode, Content: pair}
		if alone.Decode(new(Voter)) != nil || kind == aCount && isFraction(value) {
			return fmt.Errorf("line %d: %s is %s, and must be %s", value.Line, key.Value, describeValue(value), kind)
		}
	}
	return nil
}

func isFraction(value *yaml.Node) bool {
	var n float64
	return value.Decode(&n) == nil && n != float64(int64(n))
}

func describeValue(value *yaml.Node) string {
	if value.Kind == yaml.ScalarNode {
		return fmt.Sprintf("%q", value.Value)
	}
	return "a list or a block"
}
