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
	// minNeeded is the fewest patterns that make a match. A rule has at least one more.
	minNeeded = 2
	// enoughPatterns is how many make it needless to add ones that may be noise.
	enoughPatterns = 6
)

// The percentages of a sample's patterns that a later build must keep. A file that lacks the
// family's entry point must keep nearly all, as it may only link a library that the family links.
const (
	neededPercent             = 55
	neededPercentWithEntry    = 25
	neededPercentWithoutEntry = 90
)

// choose returns a family's rule, or why it has none.
func choose(f *family, s *survey, kind patternKind) (*Rule, string) {
	persistent := persistentCandidates(f, s)
	usable := slices.DeleteFunc(slices.Clone(persistent), func(c int) bool { return s.foreign[c] })
	entries := entriesOf(f, s, usable)
	picked := pick(f, s, usable, entries)
	// A few patterns left over from content that is otherwise shared are accidents of a build, not a family.
	leftovers := len(usable)*50 < s.rivalHolds
	if mostlyGlued(s, picked) {
		f.runtimeOnly = true
		return nil, "its samples share little but a runtime's strings"
	}
	// An entry point with a common name, such as DllRegisterServer, narrows a rule but is no evidence.
	common := 0
	for _, c := range entries {
		if isCommon(s.candidates[c].Bytes) {
			common++
		}
	}
	if len(picked)-common <= minNeeded || leftovers {
		if len(persistent)-len(usable) > minNeeded {
			return nil, fmt.Sprintf("its %s occur outside the family too, most of all in %s", kind.plural, s.rival)
		}
		return nil, fmt.Sprintf("too few uncommon %s persist in it", kind.plural)
	}

	r := &Rule{
		Family:       f.name,
		Magic:        sharedMagic(f, s),
		Strings:      len(picked),
		Entries:      len(entries),
		HeldOutNames: f.heldOutNames,
		Others:       Hits{Files: s.others},
		Clean:        Hits{Files: s.clean},
	}
	for _, c := range picked {
		r.Patterns = append(r.Patterns, s.candidates[c].Pattern)
	}
	r.setThresholds(f, s, picked, common)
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

// mostlyGlued reports whether a short list of patterns is little but a runtime's words that ran together.
func mostlyGlued(s *survey, picked []int) bool {
	sound := 0
	for _, c := range picked {
		if pattern := s.candidates[c].Pattern; pattern.Encoding != ASCII || !glued(pattern.Bytes) {
			sound++
		}
	}
	return len(picked) < maxPatterns && len(picked) > minNeeded && sound <= minNeeded && 2*sound < len(picked)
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

// pick takes the entry points, and then the best candidate, again and again. A sample counts for less with each pattern that it has, so that variants get theirs.
func pick(f *family, s *survey, usable, entries []int) (picked []int) {
	usable = slices.DeleteFunc(slices.Clone(usable), func(c int) bool {
		return s.candidates[c].entry && isCommon(s.candidates[c].Bytes)
	})
	weights := slices.Clone(f.weights)
	findings := make([]*finding, len(f.choosers))
	for i, index := range f.choosers {
		findings[i] = s.members[index]
	}
	// variety falls for a candidate that resembles picked ones, as the names of one library's functions do.
	variety := slices.Repeat([]float64{1}, len(s.candidates))
	for len(picked) < len(entries) || len(picked) < maxPatterns && len(usable) > 0 {
		best, bestGain := 0, -1.0
		for _, c := range usable {
			gain := 0.0
			for i, found := range findings {
				if found.holds(c) {
					gain += weights[i]
				}
			}
			gain *= min(s.candidates[c].quality, 1) * variety[c]
			if gain > bestGain {
				best, bestGain = c, gain
			}
		}
		if len(picked) < len(entries) {
			best = entries[len(picked)]
		}
		picked = append(picked, best)
		for i, found := range findings {
			if found.holds(best) {
				weights[i] *= 0.85
			}
		}
		chosen := s.candidates[best].Pattern
		usable = slices.DeleteFunc(usable, func(c int) bool {
			needless := len(picked) >= enoughPatterns && s.candidates[c].quality <= noiseQuality
			return needless || redundant(chosen, s.candidates[c].Pattern)
		})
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

// setThresholds says how many patterns make a match: a share of what all but the poorest tenth of the samples hold.
func (r *Rule) setThresholds(f *family, s *survey, picked []int, commonEntries int) {
	counts := make([]int, len(f.choosers))
	for i, index := range f.choosers {
		counts[i] = s.members[index].count(picked)
	}
	slices.Sort(counts)
	share := func(percent int) int {
		return max(minNeeded, (len(picked)+4)/5, (percent*counts[len(counts)/10]+50)/100)
	}
	r.Needed = share(neededPercent)
	if r.Entries == 0 {
		return
	}
	r.NeededWithEntry = share(neededPercentWithEntry)
	if commonEntries > 0 {
		r.NeededWithEntry = max(r.Needed, minNeeded+commonEntries)
	}
	most := counts[len(counts)-1]
	r.Needed = max(neededPercentWithoutEntry*most/100, r.NeededWithEntry+1)
}

// entriesOf returns the candidates that are entry points, if nearly all samples have one.
func entriesOf(f *family, s *survey, usable []int) []int {
	entries := slices.DeleteFunc(slices.Clone(usable), func(c int) bool { return !s.candidates[c].entry })
	entries = entries[:min(len(entries), maxEntries)]
	without := 0
	for _, index := range f.choosers {
		if s.members[index].count(entries) == 0 {
			without++
		}
	}
	if 10*without > len(f.choosers) {
		return nil
	}
	return entries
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
		needed := r.Needed
		if found.count(picked[:r.Entries]) > 0 {
			needed = r.NeededWithEntry
		}
		if (r.Magic == "" || r.Magic == found.magic) && found.count(picked) >= needed {
			h.Matched++
		}
	}
	return h
}
