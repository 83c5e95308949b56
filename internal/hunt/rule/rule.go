// Package rule makes a YARA rule for each family of some labelled files, from
// text and byte runs that persist in the family and occur in no other file.
//
// It reads the files twice. First a few samples of each family propose patterns.
// Then every file is searched for every pattern as YARA would search, and the
// rule is chosen from, and measured on, what that search found.
package rule

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/malkin-project/malkin/internal/progress"
)

// Sample describes a labelled file.
type Sample struct {
	Name, Family string
	// Group is shared by copies and near copies, which are held out together and count as one.
	Group int
	// Date, if known, makes the newest samples the ones that are held out.
	Date time.Time
}

// Corpus is the files that rules are made from. Its methods may call visit from several goroutines.
type Corpus interface {
	// Samples lists the samples of all families.
	Samples() []Sample
	// Read visits once each of the samples at these indexes.
	Read(ctx context.Context, indexes []int, visit func(index int, content *io.SectionReader) error) error
	// ReadClean visits every harmless file.
	ReadClean(ctx context.Context, visit func(name string, content *io.SectionReader) error) error
}

// Hits says how many of some files a rule matches.
type Hits struct {
	Matched int `json:"matched"`
	Files   int `json:"files"`
}

func (h Hits) String() string { return fmt.Sprintf("%d of %d", h.Matched, h.Files) }

// Pattern is one of a rule's strings.
type Pattern struct {
	// Bytes is what a file must hold. Wide text is in UTF-16LE here.
	Bytes    string
	Encoding Encoding
}

// Encoding is how a rule shows a pattern.
type Encoding uint8

// The encodings.
const (
	ASCII Encoding = iota
	Wide
	Hex
)

// Rule matches a file that starts with Magic and holds at least Needed of the patterns,
// or else one of its entry points and NeededWithEntry of the patterns.
type Rule struct {
	// Name is the rule's identifier.
	Name     string    `json:"rule"`
	Family   string    `json:"family"`
	Magic    string    `json:"-"`
	Patterns []Pattern `json:"-"`
	Strings  int       `json:"strings"`
	Needed   int       `json:"needed"`
	// Entries is how many of the first patterns are the names of entry points.
	Entries         int `json:"entry_points,omitempty"`
	NeededWithEntry int `json:"needed_with_entry_point,omitempty"`
	// Chosen is the hits on the samples that chose the patterns, and HeldOut on those that had no say.
	Chosen  Hits `json:"chosen_from"`
	HeldOut Hits `json:"held_out"`
	// HeldOutNames names the held-out samples.
	HeldOutNames []string `json:"held_out_samples"`
	// Others and Clean never count a match, since a pattern that one of those files holds is dropped.
	Others Hits `json:"other_families"`
	Clean  Hits `json:"clean"`
}

// Skipped is a family that has no sound rule.
type Skipped struct {
	Family string `json:"family"`
	Reason string `json:"reason"`
}

// Report holds each family's rule, or the reason why it has none.
type Report struct {
	Rules   []Rule    `json:"rules"`
	Skipped []Skipped `json:"skipped"`
}

// batchSize is how many families' patterns are in memory at once.
const batchSize = 256

// Make returns the rules for the named families. The corpus's other samples only rule patterns out.
func Make(ctx context.Context, corpus Corpus, names []string, p progress.Reporter) (Report, error) {
	m := &maker{corpus: corpus, samples: corpus.Samples(), progress: p}
	report := Report{Rules: []Rule{}, Skipped: []Skipped{}}
	taken := identifiers{}
	for batch := range slices.Chunk(splitFamilies(m.samples, names), batchSize) {
		if err := m.attempt(ctx, batch, textPatterns); err != nil {
			return Report{}, err
		}
		// Any bytes of a lone sample would pass for persistent, so byte runs take two.
		// Samples that share only a runtime's strings would share only its code.
		wordless := slices.DeleteFunc(slices.Clone(batch), func(f *family) bool { return f.rule != nil || f.runtimeOnly || len(f.choosers) < 2 })
		if err := m.attempt(ctx, wordless, runPatterns); err != nil {
			return Report{}, err
		}
		for _, f := range batch {
			if f.rule == nil {
				report.Skipped = append(report.Skipped, Skipped{f.name, f.reason})
				continue
			}
			f.rule.Name = taken.next(f.name)
			report.Rules = append(report.Rules, *f.rule)
		}
	}
	return report, nil
}

type maker struct {
	corpus   Corpus
	samples  []Sample
	progress progress.Reporter
}

// attempt gives each family a rule from one kind of pattern, or a reason.
func (m *maker) attempt(ctx context.Context, families []*family, kind patternKind) error {
	if len(families) == 0 {
		return nil
	}
	candidates, err := m.propose(ctx, families, kind)
	if err != nil {
		return err
	}
	surveys, err := m.survey(ctx, families, candidates)
	if err != nil {
		return err
	}
	for i, f := range families {
		var reason string
		f.rule, reason = choose(f, surveys[i], kind)
		if f.reason != "" {
			f.reason += "; "
		}
		f.reason += reason
	}
	return nil
}
