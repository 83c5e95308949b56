package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/filekind"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/provenance"
	"github.com/malkin-project/malkin/internal/view"
)

// Example is a labelled sample to teach.
type Example struct {
	Label string
	Kind  filekind.Kind
	Entry index.Entry
}

// NewExample takes what is needed of a sample's views, which must have tokens.
func NewExample(label string, v *view.Views) Example {
	entry := index.Entry{Sample: index.Sample{SHA256: v.SHA256, Digest: v.Digest()}, Tokens: v.Tokens.Smallest()}
	return Example{Label: label, Kind: filekind.Of(v), Entry: entry}
}

// Taught says what teaching changed.
type Taught struct {
	// Added counts the new samples, Corrected those whose label changed, and Unchanged the rest.
	Added     int `json:"added"`
	Corrected int `json:"corrected"`
	Unchanged int `json:"unchanged"`
	// NewClasses and Forgotten name classes. A family whose every sample was corrected is forgotten too.
	NewClasses []string `json:"new_classes"`
	Forgotten  []string `json:"forgotten"`
}

// Teach returns a model that has forgotten some classes, and then learnt some examples. No network is trained.
func (m *Model) Teach(examples []Example, forget []string) (*Model, Taught, error) {
	t := m.newTeaching()
	for _, name := range forget {
		class := t.find(name)
		if class < 0 && !slices.ContainsFunc(t.report.Forgotten, func(gone string) bool { return strings.EqualFold(gone, name) }) {
			return nil, Taught{}, fmt.Errorf("model %s has no class called %q to forget; malkin model info lists them", m.Name, name)
		}
		if class >= 0 {
			t.drop(class)
		}
	}
	left, err := t.label(examples)
	if err != nil {
		return nil, Taught{}, err
	}
	t.dropEmptied(left)
	taught, err := t.apply()
	return taught, t.report, err
}

// A teaching is one call of [Model.Teach]. Until apply, classes are numbered as in the old model, with new ones after them.
type teaching struct {
	old     *Model
	known   *index.Index
	classes []Class
	dropped map[int]bool
	byName  map[string]int
	entries []index.Entry
	report  Taught
	// withdrawn holds the digests of samples to remove, of those that were given as views.
	withdrawn map[uint64]bool
}

func (m *Model) newTeaching() *teaching {
	t := &teaching{old: m, classes: slices.Clone(m.Classes), dropped: map[int]bool{}, byName: map[string]int{}}
	for class, c := range m.Classes {
		t.byName[strings.ToLower(c.Name)] = class
	}
	t.report = Taught{NewClasses: []string{}, Forgotten: []string{}}
	t.known = m.Index
	if t.known == nil {
		t.known = index.New(len(m.Classes))
	}
	return t
}

func (t *teaching) drop(class int) {
	if !t.dropped[class] {
		t.dropped[class] = true
		delete(t.byName, strings.ToLower(t.classes[class].Name))
		t.report.Forgotten = append(t.report.Forgotten, t.classes[class].Name)
	}
}

// find returns the class that a label means, or -1. Any word for the benign means the benign class, and not a background.
func (t *teaching) find(label string) int {
	if class, ok := t.byName[strings.ToLower(label)]; ok {
		return class
	}
	if role := RoleByName(label); role != Family {
		for class, c := range t.classes {
			if c.Role == role && !t.dropped[class] {
				return class
			}
		}
	}
	return -1
}

func (t *teaching) classFor(label string) int {
	class := t.find(label)
	if class < 0 {
		class = len(t.classes)
		t.classes = append(t.classes, Class{Name: label, Role: RoleByName(label), Taught: true})
		t.report.NewClasses = append(t.report.NewClasses, label)
		t.byName[strings.ToLower(label)] = class
	}
	return class
}

// label gives each example its class, and counts what changes. It returns how many samples each old class has left.
func (t *teaching) label(examples []Example) ([]int, error) {
	counts := t.known.Counts()
	given := map[index.Sample]string{}
	for _, example := range examples {
		entry := example.Entry
		if earlier, ok := given[entry.Sample]; ok {
			if t.find(earlier) != t.classFor(example.Label) {
				return nil, fmt.Errorf("one sample is given as both %s and %s; malkin data lists such conflicts", earlier, example.Label)
			}
			continue
		}
		given[entry.Sample] = example.Label
		class := t.classFor(example.Label)
		entry.Class = class
		t.entries = append(t.entries, entry)
		if c := &t.classes[class]; c.Kinds != nil || c.Taught {
			c.AddKind(example.Kind)
		}
		before := -1
		if known := t.known.Find(entry.Sample); known >= 0 {
			before = t.known.Samples[known].Class
		}
		switch {
		case before < 0 || t.dropped[before]:
			t.report.Added++
		case before == class:
			t.report.Unchanged++
		default:
			t.report.Corrected++
			counts[before]--
		}
	}
	KnownThreats().Apply(t.classes[len(t.old.Classes):])
	return counts, nil
}

// dropEmptied forgets the families that corrections have left with no sample.
func (t *teaching) dropEmptied(left []int) {
	before := t.known.Counts()
	gains := map[int]bool{}
	for _, entry := range t.entries {
		gains[entry.Class] = true
	}
	for class, c := range t.old.Classes {
		onlyIndexed := c.Taught || t.old.Fusion != nil && !t.old.Fusion.Partial
		emptied := before[class] > 0 && left[class] == 0 && !gains[class]
		if emptied && onlyIndexed && c.Role == Family && len(t.classes)-len(t.dropped) > 2 {
			t.drop(class)
		}
	}
}

func (t *teaching) apply() (*Model, error) {
	m := *t.old
	m.Classes = nil
	var from []int // each class's place in the old model
	renumbered := make([]int, len(t.classes))
	for class, c := range t.classes {
		renumbered[class] = -1
		if t.dropped[class] {
			continue
		}
		renumbered[class] = len(m.Classes)
		m.Classes = append(m.Classes, c)
		if class < len(t.old.Classes) {
			from = append(from, class)
		} else {
			from = append(from, -1)
		}
	}
	if len(m.Classes) < 2 || !slices.ContainsFunc(m.Classes, func(c Class) bool { return !c.Taught }) {
		return nil, errors.New("a model needs two classes, one of which it was trained on; train a new model instead")
	}
	if err := m.reclass(from); err != nil {
		return nil, err
	}

	m.Parts = maps.Clone(m.Parts)
	for _, sample := range t.known.Samples {
		if t.dropped[sample.Class] {
			delete(m.Parts, sample.Digest)
		}
	}
	for i, entry := range t.entries {
		t.entries[i].Class = renumbered[entry.Class]
		m.Parts[entry.Digest] = m.Parts[entry.Digest].With(provenance.Train)
	}
	keep := func(s index.Sample) int {
		if t.withdrawn[s.Digest] && !s.HasSHA256() {
			return -1
		}
		return renumbered[s.Class]
	}
	m.Index = t.known.Changed(index.Change{Classes: len(m.Classes), Keep: keep, Add: t.entries})
	if m.Fusion == nil {
		m.Fusion = new(DefaultFusion)
		m.Fusion.Partial = true
	}
	m.Fusion = m.Fusion.forClasses(len(t.old.Classes), len(m.Classes))
	m.Card.TaughtFrom = t.old.ID()
	m.Card.Counts = slices.DeleteFunc(slices.Clone(m.Card.Counts), func(c provenance.ClassCount) bool {
		return slices.Contains(t.report.Forgotten, c.Name)
	})
	if len(t.report.NewClasses)+len(t.report.Forgotten) > 0 {
		m.Card.Scope = "" // which spoke of other classes
	}
	m.digest = ""
	return &m, nil
}

// reclass gives every network the model's classes.
func (m *Model) reclass(from []int) (err error) {
	if m.Full, err = m.Full.withClasses(from); err != nil {
		return err
	}
	if m.Cascade != nil {
		m.Cascade = new(*m.Cascade)
		m.Cascade.Small, err = m.Cascade.Small.withClasses(from)
	}
	return err
}
