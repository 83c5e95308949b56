package dataset

import (
	"cmp"
	"slices"
)

// Audit is what `malkin data` reports.
type Audit struct {
	Sources []Source `json:"sources"`
	Samples int      `json:"samples"`
	Views   string   `json:"views"`
	Width   string   `json:"row_width"`
	// WithTokens counts the samples that have tokens.
	WithTokens int          `json:"with_tokens"`
	Split      string       `json:"split"`
	Classes    []ClassCount `json:"classes"`
	// LabelFiles says how each label file was read, and Merges which labels became another class.
	LabelFiles []LabelReport `json:"label_files"`
	Merges     []Merge       `json:"merges"`
	// ExactCopies and NearCopies count the samples that repeat an earlier one.
	ExactCopies int `json:"exact_copies"`
	NearCopies  int `json:"near_copies"`
	// Conflicts lists the groups of copies that carry more than one label.
	Conflicts []Conflict `json:"conflicts"`
	// Leaks lists the held-out samples that have a copy in an earlier part.
	Leaks      []Leak    `json:"leaks"`
	Unreadable []Problem `json:"unreadable"`
	// Packed lists the classes that have samples with signs of a packer, by their share of those.
	Packed []PackedClass `json:"packed"`
	// LateClasses were first seen after the training period of a split by time, and Undated counts the samples that it had no date for.
	LateClasses []string `json:"late_classes,omitempty"`
	Undated     int      `json:"undated,omitempty"`
}

// PackedClass counts the samples of a class that look packed.
type PackedClass struct {
	Name    string `json:"name"`
	Packed  int    `json:"packed"`
	Samples int    `json:"samples"`
}

// Conflict is a group of copies with different labels, and one sample for each.
type Conflict struct {
	Labels  []string `json:"labels"`
	Samples []string `json:"samples"`
}

// Leak is a held-out sample and its copy.
type Leak struct {
	Sample   string `json:"sample"`
	Part     string `json:"part"`
	Copy     string `json:"copy"`
	CopyPart string `json:"copy_part"`
}

// Audit describes the set as it is split now.
func (s *Set) Audit(split string) *Audit {
	a := &Audit{
		Sources: s.Sources, Samples: len(s.Samples), Views: "plot", Width: s.Width.String(), Split: split,
		Conflicts: []Conflict{}, Leaks: []Leak{}, Unreadable: append([]Problem{}, s.Unreadable...),
		LabelFiles: append([]LabelReport{}, s.LabelFiles...), Merges: append([]Merge{}, s.Merges...),
		LateClasses: s.lateClasses, Undated: s.undated,
		WithTokens: len(s.Where(func(x *Sample) bool { return x.HasTokens })),
	}
	if s.AllViews {
		a.Views = "plot, head and pairs"
	}
	groups := s.groups(s.all(), Splitter{})
	for class, n := range s.groupsPerClass(groups) {
		a.Classes = append(a.Classes, ClassCount{Name: s.Classes[class], Groups: n})
	}
	for _, group := range groups {
		earliest := s.Samples[slices.MinFunc(group, func(a, b int) int { return int(s.Samples[a].Part - s.Samples[b].Part) })]
		digests := map[uint64]bool{}
		classes := map[int]bool{}
		var conflict Conflict
		for _, i := range group {
			x, c := s.Samples[i], &a.Classes[s.Samples[i].Class]
			digests[x.Digest] = true
			c.Add(x.Part)
			c.Tested = c.Tested || earliest.Part > Train
			if x.Part != earliest.Part {
				a.Leaks = append(a.Leaks, Leak{x.Name, x.Part.String(), earliest.Name, earliest.Part.String()})
			}
			if !classes[x.Class] {
				classes[x.Class] = true
				conflict.Labels, conflict.Samples = append(conflict.Labels, c.Name), append(conflict.Samples, x.Name)
			}
		}
		a.ExactCopies += len(group) - len(digests)
		a.NearCopies += len(digests) - 1
		if len(conflict.Labels) > 1 {
			a.Conflicts = append(a.Conflicts, conflict)
		}
	}
	a.Packed = s.packedClasses(a.Classes)
	return a
}

func (s *Set) packedClasses(counts []ClassCount) []PackedClass {
	packed := make([]int, len(s.Classes))
	for i := range s.Samples {
		if x := &s.Samples[i]; x.Packed {
			packed[x.Class]++
		}
	}
	classes := []PackedClass{}
	for class, n := range packed {
		if n > 0 {
			classes = append(classes, PackedClass{s.Classes[class], n, counts[class].Samples})
		}
	}
	slices.SortStableFunc(classes, func(a, b PackedClass) int { return cmp.Compare(b.Packed*a.Samples, a.Packed*b.Samples) })
	return classes
}
