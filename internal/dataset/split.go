package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Shares are the relative sizes of the training, validation and test parts.
type Shares [3]float64

// DefaultShares is the papers' split.
var DefaultShares = Shares{70, 15, 15}

func (s Shares) String() string { return fmt.Sprintf("%g/%g/%g", s[0], s[1], s[2]) }

// parseShares reads a split such as "70/15/15".
func parseShares(text string) (s Shares, err error) {
	fields := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("/,:% ", r) })
	ok := len(fields) == len(s)
	for i := 0; i < len(s) && ok; i++ {
		s[i], err = strconv.ParseFloat(fields[i], 64)
		ok = err == nil && s[i] >= 0 && s[i] <= 100
	}
	if total := s[0] + s[1] + s[2]; !ok || s[0] == 0 || s[1] == 0 || (total < 99 || total > 101) && (total < 0.99 || total > 1.01) {
		return s, errors.New("give three shares that sum to 100, of which only the last may be 0, as in 70/15/15; or time; or time:70/15/15")
	}
	return s, nil
}

// Splitter says how to split.
type Splitter struct {
	Shares Shares
	Seed   int64
	// ByTime trains on the oldest samples and tests on the newest, whatever split was published.
	ByTime bool
	// Ungrouped lets copies fall on both sides, as the papers do.
	Ungrouped bool
	// Earlier holds the parts that samples had for a model which is being built on, by digest.
	// They keep them: what that model learnt from cannot test its successor.
	Earlier map[uint64]Part
}

// Parse sets how to split from text: shares such as "70/15/15", "time", or both, as in "time:80/10/10".
func (how *Splitter) Parse(text string) (err error) {
	text, how.ByTime = strings.CutPrefix(strings.ToLower(text), "time")
	how.Shares = DefaultShares
	if !how.ByTime || text != "" {
		how.Shares, err = parseShares(text)
	}
	return err
}

const leakyGrouping = "LEAKY: copies may lie on both sides"

// Split gives a part to every sample that has none, and says how. Parts given
// before are kept, and a copy of such a sample joins it. A published split
// with no validation part gets one out of its training part.
func (s *Set) Split(how Splitter) (description string, err error) {
	if how.ByTime {
		return s.splitByTime(how)
	}
	shares := cmp.Or(how.Shares, DefaultShares)
	grouping := "copies kept on one side"
	if how.Ungrouped {
		grouping = leakyGrouping
	}
	var described []string
	if len(s.In(Unassigned)) < len(s.Samples) {
		described = append(described, "as published")
	}
	for i := range s.Samples {
		x := &s.Samples[i]
		if part := how.Earlier[x.Digest]; part != Unassigned && (x.Part == Unassigned || part < x.Part) {
			x.Part, described = part, append(described, "known samples as for the earlier model")
		}
	}
	bySource := make([][]int, len(s.Sources))
	for i := range s.Samples {
		source := s.Samples[i].Source
		bySource[source] = append(bySource[source], i)
	}
	for _, samples := range bySource {
		if from := s.findValidation(samples, how); from != Unassigned {
			described = append(described, "validation taken from "+from.String())
		}
	}
	if open := s.In(Unassigned); len(open) > 0 {
		if !how.Ungrouped {
			s.joinCopies()
		}
		s.assign(s.In(Unassigned), how, shares[:])
		described = append(described, fmt.Sprintf("%v by class, seed %d, %s", shares, how.Seed, grouping))
	}
	return strings.Join(slices.Compact(described), "; "), nil
}

// findValidation gives a validation part to the samples of a source that was published without one, and returns the part that it came from.
func (s *Set) findValidation(samples []int, how Splitter) Part {
	in := func(part Part) []int {
		return slices.DeleteFunc(slices.Clone(samples), func(i int) bool { return s.Samples[i].Part != part })
	}
	pool := in(Train)
	if len(pool) == 0 || len(in(Validation))+len(in(Unassigned)) > 0 {
		return Unassigned
	}
	// What an earlier model learnt from cannot calibrate its successor, and nor can a copy of that.
	earlier := map[int]Part{}
	for _, i := range pool {
		x := &s.Samples[i]
		if part := how.Earlier[x.Digest]; part == Train || part == Validation && earlier[x.Group] != Train {
			earlier[x.Group] = part
		}
	}
	var fresh []int
	for _, i := range pool {
		x := &s.Samples[i]
		if part := earlier[x.Group]; part != Unassigned {
			x.Part = part
		} else {
			fresh = append(fresh, i)
		}
	}
	shares := cmp.Or(how.Shares, DefaultShares)
	s.assign(fresh, how, shares[:2])
	if len(in(Validation)) > 0 || how.Earlier == nil {
		return Train
	}
	groups := s.groups(in(Test), how)
	for i, bin := range s.deal(groups, []float64{1, 1}, false) {
		s.place(groups[i], Validation+Part(bin))
	}
	return Test
}

func (s *Set) joinCopies() {
	parts := map[int]Part{}
	for _, x := range s.Samples {
		if x.Part != Unassigned && (parts[x.Group] == Unassigned || x.Part < parts[x.Group]) {
			parts[x.Group] = x.Part
		}
	}
	for _, i := range s.In(Unassigned) {
		s.Samples[i].Part = parts[s.Samples[i].Group]
	}
}

// Fold makes one of k folds the test part, and splits the rest for training and validation.
// The folds of one seed do not overlap, and hold every sample but those of a class with only one group.
func (s *Set) Fold(fold, k int, how Splitter) {
	groups := s.groups(s.all(), how)
	sizes := s.groupsPerClass(groups)
	var rest []int
	for i, bin := range s.deal(groups, slices.Repeat([]float64{1}, k), false) {
		if alone := slices.ContainsFunc(groups[i], func(x int) bool { return sizes[s.Samples[x].Class] == 1 }); alone || bin != fold {
			rest = append(rest, groups[i]...)
			continue
		}
		s.place(groups[i], Test)
	}
	shares := cmp.Or(how.Shares, DefaultShares)
	s.assign(rest, how, []float64{shares[0] + shares[2], shares[1]})
}

func (s *Set) assign(samples []int, how Splitter, shares []float64) {
	groups := s.groups(samples, how)
	for i, bin := range s.deal(groups, shares, true) {
		s.place(groups[i], Train+Part(bin))
	}
}

func (s *Set) place(samples []int, part Part) {
	for _, i := range samples {
		s.Samples[i].Part = part
	}
}

// groups returns the samples by group: shuffled, and then with the largest first, which are the hardest to place.
func (s *Set) groups(samples []int, how Splitter) (groups [][]int) {
	index := map[int]int{}
	for _, x := range samples {
		id := s.Samples[x].Group
		if how.Ungrouped {
			id = x
		}
		if _, ok := index[id]; !ok {
			index[id], groups = len(groups), append(groups, nil)
		}
		groups[index[id]] = append(groups[index[id]], x)
	}
	rand.New(rand.NewPCG(uint64(how.Seed), 0)).Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
	slices.SortStableFunc(groups, func(a, b []int) int { return len(b) - len(a) })
	return groups
}

func (s *Set) groupsPerClass(groups [][]int) []int {
	counts := make([]int, len(s.Classes))
	for _, group := range groups {
		seen := map[int]bool{}
		for _, x := range group {
			if class := s.Samples[x].Class; !seen[class] {
				seen[class] = true
				counts[class]++
			}
		}
	}
	return counts
}

// deal puts each group in the bin that is furthest short of its share of the group's classes.
// With trainFirst, the first group of every class goes to bin 0.
func (s *Set) deal(groups [][]int, shares []float64, trainFirst bool) []int {
	held := map[int][]float64{}
	for _, group := range groups {
		for _, x := range group {
			if class := s.Samples[x].Class; held[class] == nil {
				held[class] = make([]float64, len(shares))
			}
		}
	}
	bins := make([]int, len(groups))
	for i, group := range groups {
		fullness := func(bin int) (sum float64) {
			for _, x := range group {
				sum += (held[s.Samples[x].Class][bin] + float64(len(group))/2) / shares[bin]
			}
			return sum
		}
		if !trainFirst || !slices.ContainsFunc(group, func(x int) bool { return held[s.Samples[x].Class][0] == 0 }) {
			for bin := range shares {
				if shares[bin] > 0 && fullness(bin) < fullness(bins[i]) {
					bins[i] = bin
				}
			}
		}
		for _, x := range group {
			held[s.Samples[x].Class][bins[i]]++
		}
	}
	return bins
}
