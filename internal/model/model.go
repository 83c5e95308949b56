// Package model is a trained model: its file, its vote, its calibration and its verdicts.
package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/filekind"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/metrics"
	"github.com/malkin-project/malkin/internal/network"
	"github.com/malkin-project/malkin/internal/provenance"
	"github.com/malkin-project/malkin/internal/view"
)

// Model is everything needed to classify a file, and the record of where it came from.
type Model struct {
	Format  int     `json:"format"`
	Name    string  `json:"name"`
	Classes []Class `json:"classes"`
	// Width is how files are rendered. A model trained on images of unknown origin has none, and takes views only.
	Width view.RowWidth `json:"row_width"`
	Full  *Ensemble     `json:"full"`
	// Cascade, if there is one, answers first.
	Cascade *Cascade `json:"cascade,omitempty"`
	// Index holds the known samples, and Fusion joins its opinion to the networks'. A model has both or neither.
	Index  *index.Index `json:"-"`
	Fusion *Fusion      `json:"fusion,omitempty"`
	// Quarantine is absent unless enough clean files were there to measure it.
	Quarantine *Quarantine `json:"quarantine,omitempty"`
	Card       Card        `json:"card"`
	// Parts holds the side of the split that each sample was on, by its digest.
	Parts map[uint64]provenance.Parts `json:"-"`

	digest string
	// untaught is the model that [Model.WithLessons] made this one from.
	untaught *Model
}

// Role is what it means for a class to win.
type Role string

// The roles.
const (
	Family     Role = "family"
	Benign     Role = "benign"     // the verdict is benign
	Background Role = "background" // harmless, but too narrow a sample of the harmless to say so: the verdict is unknown
)

// Class is one of a model's outputs.
type Class struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Type is the family's threat type, where one is known.
	Type string `json:"type,omitempty"`
	// Kinds lists the kinds of file that it was trained on, where that is known.
	Kinds []filekind.Kind `json:"kinds,omitempty"`
	// Taught is set for a class that only the index knows.
	Taught bool `json:"taught,omitempty"`
}

// RoleByName is the role that a class has unless the user says otherwise.
func RoleByName(name string) Role {
	switch strings.ToLower(name[strings.LastIndex(name, "/")+1:]) {
	case "benign", "clean", "goodware":
		return Benign
	case "background", "unknown":
		return Background
	}
	return Family
}

// ClassOf finds the class that a label from a named set stands for, or returns -1.
func (m *Model) ClassOf(set, label string) int { return m.ClassFinder().Find(set, label) }

// ClassFinder is [Model.ClassOf] for many labels.
type ClassFinder struct {
	byName   map[string]int
	harmless int
}

// ClassFinder returns a finder of the model's classes.
func (m *Model) ClassFinder() *ClassFinder {
	f := &ClassFinder{byName: make(map[string]int, len(m.Classes)), harmless: -1}
	for i, class := range m.Classes {
		f.Add(class, i)
	}
	return f
}

// Add makes a further class known.
func (f *ClassFinder) Add(class Class, number int) {
	name := strings.ToLower(class.Name)
	if _, taken := f.byName[name]; !taken {
		f.byName[name] = number
	}
	if class.Role != Family && f.harmless < 0 {
		f.harmless = number
	}
}

// Find returns the class of a label from a named set, or -1. Any word for the harmless means the first harmless class.
func (f *ClassFinder) Find(set, label string) int {
	for _, name := range []string{set + "/" + label, label} {
		if class, ok := f.byName[strings.ToLower(name)]; ok {
			return class
		}
	}
	if RoleByName(label) == Family {
		return -1
	}
	return f.harmless
}

// ID is the model's name and the start of its digest, once it has been saved or loaded.
func (m *Model) ID() string { return fmt.Sprintf("%s@%.12s", m.Name, m.digest) }

// AllViews reports whether any of the model's networks reads the head and pairs views.
func (m *Model) AllViews() bool {
	return slices.ContainsFunc(m.Ensembles(), func(e *Ensemble) bool { return e.AllViews() })
}

// Ensembles returns the full ensemble, and then the cascade's if there is one.
func (m *Model) Ensembles() []*Ensemble {
	if m.Cascade == nil {
		return []*Ensemble{m.Full}
	}
	return []*Ensemble{m.Full, m.Cascade.Small}
}

// Ensemble is one or more networks that vote, and their calibration.
type Ensemble struct {
	Members []*Member `json:"members"`
	// Adaptive scales each member's weight by its confidence in the sample at hand.
	Adaptive    bool        `json:"adaptive,omitempty"`
	Calibration Calibration `json:"calibration"`
}

// AllViews reports whether any member reads the head and pairs views.
func (e *Ensemble) AllViews() bool {
	return slices.ContainsFunc(e.Members, func(m *Member) bool { return m.Spec.AllViews })
}

// Member is one trained network.
type Member struct {
	Name   string       `json:"name"`
	Spec   network.Spec `json:"spec"`
	Weight float64      `json:"weight"`
	// Pretrained names the weights that training started from.
	Pretrained string `json:"pretrained,omitempty"`
	// Settings holds the training settings, by the names of their flags.
	Settings map[string]string `json:"settings"`
	History  []Epoch           `json:"history"`
	Weights  network.Weights   `json:"-"`
}

// Epoch is one point of the training curves.
type Epoch struct {
	Loss               float64 `json:"loss"`
	Accuracy           float64 `json:"accuracy"`
	ValidationLoss     float64 `json:"validation_loss"`
	ValidationAccuracy float64 `json:"validation_accuracy"`
	// Kept marks the epoch whose weights the model holds.
	Kept bool `json:"kept,omitempty"`
}

// Cascade is a small network that answers where it is sure, to spare the large ones.
type Cascade struct {
	Small *Ensemble `json:"small"`
	// Threshold is the confidence from which the small network answers.
	Threshold float64 `json:"threshold"`
	// Answered and Agreement were measured on the validation part.
	Answered  metrics.Rate `json:"answered"`
	Agreement metrics.Rate `json:"agreement"`
}

// Quarantine is the confidence from which a named file is quarantined, and the evidence for it.
type Quarantine struct {
	Threshold      float64 `json:"threshold"`
	CleanFiles     int     `json:"clean_files"`
	FalsePositives int     `json:"false_positives"`
	// Bound is the highest false-positive rate consistent with that, at 95% confidence.
	Bound float64 `json:"bound"`
}

// Card records how a model was made and how it scored.
type Card struct {
	// Scope is the maker's statement of what the model does and does not know.
	Scope  string              `json:"scope,omitempty"`
	Recipe string              `json:"recipe"`
	Seed   int64               `json:"seed"`
	From   string              `json:"from,omitempty"`
	Data   []provenance.Source `json:"data"`
	Split  string              `json:"split"`
	// Leaky is set if copies of a sample may lie on both sides of the split.
	Leaky bool `json:"leaky,omitempty"`
	// Rejection and MaxFalsePositives are as they were asked for. A model that is fine-tuned from this one keeps them.
	Rejection         Rejection `json:"rejection,omitzero"`
	MaxFalsePositives float64   `json:"max_false_positives,omitempty"`
	// TaughtFrom is the model that this one was taught from. The rest of the card is that model's.
	TaughtFrom string `json:"taught_from,omitempty"`
	// StrangersNamed is the share of training samples that get a family when their own is left out.
	StrangersNamed *metrics.Rate `json:"strangers_named,omitempty"`
	// Counts holds the classes of the training data.
	Counts []provenance.ClassCount `json:"counts"`
	// ScoredOn names the part behind Scores.
	ScoredOn string            `json:"scored_on,omitempty"`
	Scores   *metrics.Estimate `json:"scores,omitempty"`
	Notes    []string          `json:"notes,omitempty"`
}

// ClassNames returns the names of the classes.
func (m *Model) ClassNames() (names []string) {
	for _, class := range m.Classes {
		names = append(names, class.Name)
	}
	return names
}
