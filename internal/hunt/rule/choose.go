package rule

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxPatterns = 20
	// minPersistence is the share of a family that must hold a pattern. It is below a half for families of several variants.
	minPersistence = 0.25
	// neededShare is the share of a sample's patterns that a later build must keep.
	neededShare = 0.5
)

// choose returns a family's rule, or why it has none.
func choose(f *family, s *survey, kind patternKind) (*Rule, string) {
	persistent := persistentCandidates(f, s)
	usable := slices.DeleteFunc(slices.Clone(persistent), func(c int) bool { return s.foreign[c] })
	picked := pick(f, s, usable)
	// A few patterns left over from content that is otherwise shared are accidents of a build, not a family.
	leftovers := len(usable)*50 < s.rivalHolds
	if len(picked) <= kind.minNeeded || leftovers {
		if len(persistent)-len(usable) > kind.minNeeded {
			return nil, fmt.Sprintf("its %s occur outside the family too, most of all in %s", kind.plural, s.rival)
		}
		return nil, fmt.Sprintf("too few uncommon %s persist in it", kind.plural)
	}

	r := &Rule{
		Family:       f.name,
		Magic:        sharedMagic(f, s),
		Strings:      len(picked),
		Needed:       needed(f, s, picked, kind),
		HeldOutNames: f.heldOutNames,
		Others:       Hits{Files: s.others},
		Clean:        Hits{Files: s.clean},
	}
	for _, c := range picked {
		r.Patterns = append(r.Patterns, s.candidates[c].Pattern)
	}
	r.Chosen = s.hits(r, picked, f.choosers)
	r.HeldOut = s.hits(r, picked, f.heldOut)
	switch {
	case 2*r.Chosen.Matched <= r.Chosen.Files:
		return nil, fmt.Sprintf("its best %s match only %v samples", kind.plural, r.Chosen)
	case r.HeldOut.Files >= 2 && 3*r.HeldOut.Matched < r.HeldOut.Files:
		return nil, fmt.Sprintf("its best %s match only %v held-out samples", kind.plural, r.HeldOut)
	}
	return r, ""
}

func persistentCandidates(f *family, s *survey) (persistent []int) {
	total := 0.0
	for _, weight := range f.weights {
		total += weight
	}
	for c := range s.candidates {
		held := 0.0
		for i, index := range f.choosers {
			if s.members[index].holds(c) {
				held += f.weights[i]
			}
		}
		if held >= minPersistence*total {
			persistent = append(persistent, c)
		}
	}
	return persistent
}

// pick takes the best candidate, again and again. A sample counts for less with each pattern that it has, so that variants get theirs.
func pick(f *family, s *survey, usable []int) (picked []int) {
	usable = slices.Clone(usable)
	weights := slices.Clone(f.weights)
	findings := make([]*finding, len(f.choosers))
	for i, index := range f.choosers {
		findings[i] = s.members[index]
	}
	// variety falls for a candidate that resembles picked ones, as the names of one library's functions do.
	variety := slices.Repeat([]float64{1}, len(s.candidates))
	for len(picked) < maxPatterns && len(usable) > 0 {
		best, bestGain := usable[0], 0.0
		for _, c := range usable {
			gain := 0.0
			for i, found := range findings {
				if found.holds(c) {
					gain += weights[i]
				}
			}
			gain *= s.candidates[c].quality * variety[c]
			if gain > bestGain {
				best, bestGain = c, gain
			}
		}
		picked = append(picked, best)
		for i, found := range findings {
			if found.holds(best) {
				weights[i] *= 0.85
			}
		}
		chosen := s.candidates[best].Pattern
		usable = slices.DeleteFunc(usable, func(c int) bool { return redundant(chosen, s.candidates[c].Pattern) })
		for _, c := range usable {
			if shareRun(chosen.text(), s.candidates[c].text(), 6) {
				variety[c] *= 0.6
			}
		}
	}
	return picked
}

// redundant reports whether two patterns may be found in the same bytes, and so would count one thing twice.
func redundant(a, b Pattern) bool {
	if a.Encoding == Hex {
		return shareRun(a.Bytes, b.Bytes, 4)
	}
	return strings.Contains(a.Bytes, b.Bytes) || strings.Contains(b.Bytes, a.Bytes)
}

func shareRun(a, b string, length int) bool {
	for at := 0; at+length <= len(a); at++ {
		if strings.Contains(b, a[at:at+length]) {
			return true
		}
	}
	return false
}

// needed returns how many patterns make a match: a share of what all but the poorest tenth of the samples hold.
func needed(f *family, s *survey, picked []int, kind patternKind) int {
	counts := make([]int, len(f.choosers))
	for i, index := range f.choosers {
		counts[i] = s.members[index].count(picked)
	}
	slices.Sort(counts)
	floor := max(kind.minNeeded, (len(picked)+4)/5)
	return max(floor, int(neededShare*float64(counts[len(counts)/10])))
}

func (f *finding) count(candidates []int) (n int) {
	for _, c := range candidates {
		if f.holds(c) {
			n++
		}
	}
	return n
}

func sharedMagic(f *family, s *survey) string {
	magic := s.members[f.choosers[0]].magic
	if slices.ContainsFunc(f.choosers, func(index int) bool { return s.members[index].magic != magic }) {
		return ""
	}
	return magic
}

// hits evaluates a rule's condition on some of the family's samples.
func (s *survey) hits(r *Rule, picked, samples []int) Hits {
	h := Hits{Files: len(samples)}
	for _, index := range samples {
		found := s.members[index]
		if (r.Magic == "" || r.Magic == found.magic) && found.count(picked) >= r.Needed {
			h.Matched++
		}
	}
	return h
}
