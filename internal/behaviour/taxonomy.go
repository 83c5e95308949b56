// Package behaviour says what kind of malware a sample is, by a weighted
// hierarchical vote of language models. It needs no training data.
package behaviour

import (
	_ "embed"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/malkin-project/malkin/result"
)

// Meaning is what a label does and does not say.
const Meaning = "If this is malware, it is of this kind. The labels have no benign, so this says nothing on whether it is."

// Kind is one of the ten labels.
type Kind struct {
	Name, Group, Meaning string
	Synonyms             []string
}

//go:embed taxonomy.yaml
var taxonomyFile []byte

// Kinds returns the labels, most specific first.
var Kinds = sync.OnceValue(func() (kinds []Kind) {
	if err := yaml.Unmarshal(taxonomyFile, &kinds); err != nil {
		panic(err)
	}
	return kinds
})

// Label is an index into Kinds, or one of the values below.
type Label int

// What a voter may have in place of a label.
const (
	Abstained Label = -1 // as the outcome of a vote, unknown
	Unasked   Label = -2
)

const labels = 10

func (l Label) String() string {
	if l < 0 {
		return result.Unknown
	}
	return Kinds()[l].Name
}

func labelNamed(name string) Label {
	return Label(slices.IndexFunc(Kinds(), func(k Kind) bool { return k.Name == name }))
}

func labelNames() (names []string) {
	for _, k := range Kinds() {
		names = append(names, k.Name)
	}
	return names
}

// lenient counts Backdoor as Trojan, as the paper's scores do.
func lenient(l Label) Label {
	if l.String() == "Backdoor" {
		return labelNamed("Trojan")
	}
	return l
}
