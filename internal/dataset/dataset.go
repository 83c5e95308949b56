// Package dataset loads labelled samples in the layouts that people keep them
// in, finds the copies among them, and splits them without leaks.
package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/provenance"
	"github.com/malkin-project/malkin/internal/table"
	"github.com/malkin-project/malkin/internal/tlsh"
	"github.com/malkin-project/malkin/internal/view"
)

// The terms that a model's card shares.
type (
	Input      = provenance.Input
	Part       = provenance.Part
	Source     = provenance.Source
	ClassCount = provenance.ClassCount
)

// The kinds of input. The zero value decides by content.
const (
	Files Input = "files"
	Views Input = "views"
)

// The parts.
const (
	Unassigned = provenance.Unassigned
	Train      = provenance.Train
	Validation = provenance.Validation
	Test       = provenance.Test
)

// Sample is one labelled sample. Its views stay in the cache until they are asked for.
type Sample struct {
	Name          string
	Class, Source int
	Part          Part
	// Group is shared by exact and near copies.
	Group int
	// Digest is the [view.Views.Digest] of its views or, for a file that was read without them, the start of its SHA-256.
	Digest uint64
	// File is the path of its bytes, where they lie on disk as they are.
	File string
	// SHA256 is the hash of a raw file. It is zero for views.
	SHA256 [32]byte
	// TLSH is valid for a raw file that has one, if [Options.TLSH] asked for it.
	TLSH tlsh.Digest
	// Date is when the sample was first seen, if its label file says.
	Date time.Time
	// Packed is set if the file, or its head view, shows signs of a packer.
	Packed    bool
	HasTokens bool

	label    string
	written  string // the label before it was reduced or an alias was applied
	stored   []stored
	sketches [2][]float32 // of the plot, and of the pairs
	width    view.RowWidth
}

// Problem is a file that should have been a sample, and why it is not.
type Problem struct {
	Name  string `json:"name"`
	Cause string `json:"cause"`
}

// Set is a loaded data set.
type Set struct {
	Classes []string
	Samples []Sample
	Sources []Source
	// Unreadable lists the samples that were left out.
	Unreadable []Problem
	// LabelFiles says how each label file was read, and Merges which labels became another class.
	LabelFiles []LabelReport
	Merges     []Merge
	// Width is the row width of every plot, if it is known.
	Width view.RowWidth
	// AllViews is set when every sample has a head and a pairs view.
	AllViews bool
	// Tokens is set when every sample has tokens.
	Tokens bool

	cache *viewCache
	// dateErr says why a label file's dates could not be read, which matters only to a split by time.
	dateErr error
	// lateClasses and undated are what a split by time has to report.
	lateClasses []string
	undated     int
}

// Options say how to load.
type Options struct {
	Input Input
	// Width is how to render raw files, or how views were rendered.
	Width view.RowWidth
	// FileWidth is how to render raw files when neither Width nor the set's views settle it.
	FileWidth view.RowWidth
	// Apart keeps classes of one name from different sets apart, as "set/class".
	Apart bool
	// Label, if set, is the label of every sample, whatever the layout. A path may then be a sample itself.
	Label  string
	Labels LabelOptions
	// Verbatim is the path of a label file that Malkin wrote, whose labels are classes as they stand.
	Verbatim string
	// KeepUnlabelled keeps the files that lie in no class folder, in a class with an empty name.
	KeepUnlabelled bool
	// UnnamedGroups takes the groups of a label file in which none is named yet, under their placeholders.
	UnnamedGroups bool
	// TokensOnly draws no images of raw files, and keeps only the tokens that an index takes. Their near copies are then not found.
	TokensOnly bool
	// TLSH computes that hash of each raw file, for the baseline of an evaluation.
	TLSH     bool
	Intake   intake.Options
	Progress progress.Reporter
}

// Load reads each path, which is a folder, an archive or a table of labels.
func Load(ctx context.Context, paths []string, o Options) (*Set, error) {
	if o.Input != "" && o.Input != Files && o.Input != Views {
		return nil, fmt.Errorf("unknown input %q: use files or views", o.Input)
	}
	if o.Label != "" {
		o.Label = table.Label(o.Label)
		if o.Label == "" {
			return nil, errors.New("the label is blank")
		}
		if err := checkLabel(o.Label); err != nil {
			return nil, err
		}
	}
	families, err := loadAliases(o.Labels.Aliases)
	if err != nil {
		return nil, err
	}
	c, err := openCache()
	if err != nil {
		return nil, err
	}
	sources, err := loaders(paths, o, c)
	if err != nil {
		return nil, err
	}
	s := &Set{cache: c}
	uses := map[string]int{}
	for i, l := range sources {
		shown := cmp.Or(l.path, l.name)
		if err := l.load(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", shown, err)
		}
		source := Source{Name: l.name, Input: l.Input, Layout: l.layout, Samples: len(l.samples)}
		for uses[source.Name] > 0 {
			uses[l.name]++
			source.Name = fmt.Sprint(l.name, "-", uses[l.name])
		}
		uses[source.Name] = 1
		s.dateErr = cmp.Or(s.dateErr, l.dateErr)
		o.Progress.Notef("%s: %s, read as %s (%s)", shown, english.Plural(source.Samples, "sample", ""), source.Input, source.Layout)
		if l.report != nil {
			s.LabelFiles = append(s.LabelFiles, *l.report)
			for _, line := range l.report.Lines() {
				o.Progress.Notef("%s", line)
			}
		}
		for j := 0; j < len(l.samples) && o.Label == ""; j++ {
			families.apply(&l.samples[j])
		}
		slices.SortStableFunc(l.samples, func(a, b Sample) int { return cmp.Or(cmp.Compare(a.label, b.label), cmp.Compare(a.Digest, b.Digest)) })
		for _, sample := range l.samples {
			sample.Source = i
			s.Samples = append(s.Samples, sample)
		}
		s.Sources, s.Unreadable = append(s.Sources, source), append(s.Unreadable, l.problems...)
	}
	for _, p := range s.Unreadable {
		o.Progress.Notef("left out %s: %s", p.Name, p.Cause)
	}
	if len(s.Samples) == 0 {
		return nil, errors.New("no data set was given")
	}
	if s.LabelFiles == nil && o.Label == "" && o.Labels.FileColumn+o.Labels.LabelColumn+o.Labels.Sheet != "" {
		return nil, errors.New("a column or a sheet was chosen, but no label file was used; name the label file in place of its folder")
	}
	s.nameClasses(o)
	if s.Merges = s.merges(); len(s.Merges) > 0 {
		o.Progress.Notef("%d labels were merged into their families, such as %q into %q; malkin data lists them", len(s.Merges), s.Merges[0].Label, s.Merges[0].Class)
	}
	s.AllViews = !slices.ContainsFunc(s.Samples, func(x Sample) bool { return x.sketches[1] == nil })
	without := s.Where(func(x *Sample) bool { return !x.HasTokens })
	s.Tokens = len(without) == 0
	if !s.Tokens && len(without) < len(s.Samples) {
		o.Progress.Notef("%d of %d samples have no .tokens file, such as %s; malkin render writes it", len(without), len(s.Samples), s.Samples[without[0]].Name)
	}
	s.group()
	return s, s.settleWidth(o.Width)
}

func setName(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	name := filepath.Base(path)
	for wrapper.MatchString(name) || isTable(name) || isWorkbook(name) {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	return name
}

// nameClasses numbers the classes. Labels that differ only in letter case are one class, under the commonest spelling.
func (s *Set) nameClasses(o Options) {
	shared, firstSource := map[string]bool{}, map[string]int{}
	for _, x := range s.Samples {
		key := strings.ToLower(x.label)
		if first, ok := firstSource[key]; !ok {
			firstSource[key] = x.Source
		} else if first != x.Source && o.Label == "" {
			shared[key] = true
		}
	}
	if len(shared) > 0 && !o.Apart {
		o.Progress.Notef("%d class names occur in more than one set, and are merged; --classes apart keeps them apart", len(shared))
	}
	uses, spelling := map[string]int{}, map[string]string{}
	for i := range s.Samples {
		x := &s.Samples[i]
		if o.Apart && shared[strings.ToLower(x.label)] {
			x.label = s.Sources[x.Source].Name + "/" + x.label
		}
		uses[x.label]++
		key := strings.ToLower(x.label)
		if commonest, ok := spelling[key]; !ok || uses[x.label] > uses[commonest] {
			spelling[key] = x.label
		}
	}
	s.Classes = s.Classes[:0]
	for _, name := range spelling {
		s.Classes = append(s.Classes, name)
	}
	slices.Sort(s.Classes)
	for i := range s.Samples {
		s.Samples[i].Class, _ = slices.BinarySearch(s.Classes, spelling[strings.ToLower(s.Samples[i].label)])
	}
}

func (s *Set) settleWidth(stated view.RowWidth) error {
	s.Width = stated
	known, origin := true, "--row-width says"
	for _, x := range s.Samples {
		switch {
		case x.width == view.UnknownWidth:
			known = known && stated != view.UnknownWidth
		case s.Width == view.UnknownWidth:
			s.Width, origin = x.width, x.Name+" has"
		case x.width != s.Width:
			return fmt.Errorf("%s was rendered at row width %v, but %s %v; a model takes one width, which --row-width sets for raw files", x.Name, x.width, origin, s.Width)
		}
	}
	if !known {
		s.Width = view.UnknownWidth
	}
	return nil
}

// Where returns the indexes of the samples that keep approves.
func (s *Set) Where(keep func(*Sample) bool) (indexes []int) {
	for i := range s.Samples {
		if keep(&s.Samples[i]) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (s *Set) all() []int { return s.Where(func(*Sample) bool { return true }) }

// In returns the indexes of the samples in a part.
func (s *Set) In(part Part) []int { return s.Where(func(x *Sample) bool { return x.Part == part }) }
