// Package provenance describes the data behind a model, in terms that data sets and model files share.
package provenance

// Part is a side of a split.
type Part int

// The parts.
const (
	Unassigned Part = iota
	Train
	Validation
	Test
)

func (p Part) String() string { return [...]string{"unassigned", "train", "validation", "test"}[p] }

// Parts is a set of parts. A leaky split may have copies of one sample in several.
type Parts uint8

// With returns the set with a part added.
func (p Parts) With(part Part) Parts { return p | 1<<part }

// Has reports whether a part is in the set.
func (p Parts) Has(part Part) bool { return p>>part&1 != 0 }

// Seen reports whether the sample was trained or calibrated on.
func (p Parts) Seen() bool { return p.Has(Train) || p.Has(Validation) }

// First returns the earliest part in the set.
func (p Parts) First() Part {
	for part := Train; part <= Test; part++ {
		if p.Has(part) {
			return part
		}
	}
	return Unassigned
}

// Input says what a data set's files are.
type Input string

// Source is one data set that was given.
type Source struct {
	Name    string `json:"name"`
	Input   Input  `json:"input"`
	Layout  string `json:"layout"`
	Samples int    `json:"samples"`
}

// ClassCount counts the samples of one class.
type ClassCount struct {
	Name    string `json:"name"`
	Samples int    `json:"samples"`
	// Groups counts the class's samples with copies taken as one.
	Groups     int `json:"groups"`
	Train      int `json:"train"`
	Validation int `json:"validation"`
	Test       int `json:"test"`
	// Tested is set when the class has a held-out sample with no copy in training.
	Tested bool `json:"independently_tested"`
}

// Add counts a sample.
func (c *ClassCount) Add(part Part) {
	c.Samples++
	switch part {
	case Train:
		c.Train++
	case Validation:
		c.Validation++
	case Test:
		c.Test++
	}
}
