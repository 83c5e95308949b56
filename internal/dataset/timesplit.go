package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// A datedGroup is a group of copies, and the date of the first of them.
type datedGroup struct {
	samples []int
	date    time.Time
	part    Part
}

// splitByTime trains on the oldest samples and tests on the newest, with the same two cuts for every class.
func (s *Set) splitByTime(how Splitter) (description string, err error) {
	if s.dateErr != nil {
		return "", fmt.Errorf("--split time: %w", s.dateErr)
	}
	dated, undated := s.groupsByDate(how)
	if len(dated) == 0 {
		return "", errors.New("--split time needs dates: give a label file with a column called date, first_seen or timestamp")
	}
	shares := cmp.Or(how.Shares, DefaultShares)
	if err := cutByTime(dated, shares); err != nil {
		return "", err
	}
	description = fmt.Sprintf("by time, %v: ", shares)
	for i := 1; i < len(dated); i++ {
		if dated[i].part != dated[i-1].part {
			description += fmt.Sprintf("%v from %s, ", dated[i].part, formatDate(dated[i].date))
		}
	}
	if how.Ungrouped {
		description += leakyGrouping
	} else {
		description += "copies kept on the earlier side"
	}

	// A class cannot be learnt from nothing, so its oldest group trains, however late that is.
	s.lateClasses = nil
	hasDates := make([]bool, len(s.Classes))
	for _, group := range dated {
		part := group.part
		for _, i := range group.samples {
			class := s.Samples[i].Class
			if !hasDates[class] && group.part != Train {
				s.lateClasses = append(s.lateClasses, s.Classes[class])
				part = Train
			}
			hasDates[class] = true
		}
		s.place(group.samples, part)
	}
	var open []int
	for _, group := range undated {
		if slices.ContainsFunc(group, func(i int) bool { return hasDates[s.Samples[i].Class] }) {
			s.place(group, Train)
		} else {
			open = append(open, group...)
		}
	}
	s.assign(open, how, shares[:])
	s.undated = 0
	for _, group := range undated {
		s.undated += len(group)
	}
	s.keepEarlierParts(how)

	if len(s.In(Validation)) == 0 {
		return "", errors.New("--split time leaves nothing to validate on: the samples between its cuts are the first of their classes, or an earlier model learnt from them; try other shares, as in time:50/25/25")
	}
	return description, nil
}

// groupsByDate returns the groups that have a date, oldest first, and those that have none.
func (s *Set) groupsByDate(how Splitter) (dated []datedGroup, undated [][]int) {
	for _, samples := range s.groups(s.all(), how) {
		var first time.Time
		for _, i := range samples {
			first = earlier(first, s.Samples[i].Date)
		}
		if first.IsZero() {
			undated = append(undated, samples)
		} else {
			dated = append(dated, datedGroup{samples: samples, date: first})
		}
	}
	slices.SortStableFunc(dated, func(a, b datedGroup) int { return a.date.Compare(b.date) })
	return dated, undated
}

// earlier returns the earlier of two dates, of which either may be missing.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// cutByTime gives the groups their parts, as near to the shares as it can without parting the samples of one date.
func cutByTime(groups []datedGroup, shares Shares) error {
	type cut struct{ group, samplesBefore int }
	var cuts []cut
	samples := 0
	for i, group := range groups {
		if i > 0 && !group.date.Equal(groups[i-1].date) {
			cuts = append(cuts, cut{i, samples})
		}
		samples += len(group.samples)
		groups[i].part = Train
	}
	parts := []Part{Validation, Test}
	if shares[2] == 0 {
		parts = parts[:1]
	}
	if len(cuts) < len(parts) {
		return fmt.Errorf("--split time needs %d different dates, and these samples have %d", len(parts)+1, len(cuts)+1)
	}
	wanted := 0.0
	for i, part := range parts {
		wanted += float64(samples) * shares[i] / (shares[0] + shares[1] + shares[2])
		miss := func(c cut) float64 { return math.Abs(float64(c.samplesBefore) - wanted) }
		cutsToCome := len(parts) - 1 - i
		best := slices.MinFunc(cuts[:len(cuts)-cutsToCome], func(a, b cut) int { return cmp.Compare(miss(a), miss(b)) })
		cuts = cuts[slices.Index(cuts, best)+1:]
		for j := best.group; j < len(groups); j++ {
			groups[j].part = part
		}
	}
	return nil
}

// keepEarlierParts moves back the samples that an earlier model learnt from or was calibrated on, with their copies.
func (s *Set) keepEarlierParts(how Splitter) {
	for _, group := range s.groups(s.all(), how) {
		part := s.Samples[group[0]].Part
		for _, i := range group {
			if known := how.Earlier[s.Samples[i].Digest]; known != Unassigned {
				part = min(part, known)
			}
		}
		s.place(group, part)
	}
}

func formatDate(date time.Time) string {
	if date.Equal(date.Truncate(24 * time.Hour)) {
		return date.Format(time.DateOnly)
	}
	return date.Format(time.RFC3339)
}
