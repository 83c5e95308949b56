package policy

// Decide returns the outcome of each file. They come in the order of a walk:
// a container follows its members, and an input, at depth 0, comes last.
func Decide(files []File) []Outcome {
	var walk Walk
	outcomes := make([]Outcome, len(files))
	for i, f := range files {
		outcomes[i] = walk.Next(f)
	}
	return outcomes
}

// Walk is [Decide] for files that arrive one at a time. Its zero value is ready to use.
type Walk struct {
	// open sums up, by depth, the members whose containers are still to come.
	open []members
}

// members sums up the outcomes of a container's members.
type members struct {
	count      int
	lead       Outcome // the most pressing
	incomplete bool
}

func (m *members) merge(other members) {
	if other.count > 0 && (m.count == 0 || other.lead.MorePressing(m.lead)) {
		m.lead = other.lead
	}
	m.count += other.count
	m.incomplete = m.incomplete || other.incomplete
}

// Next returns a file's outcome, given those of the members that came before it.
func (w *Walk) Next(f File) Outcome {
	for len(w.open) <= f.Depth {
		w.open = append(w.open, members{})
	}
	var held members
	for _, deeper := range w.open[f.Depth+1:] {
		held.merge(deeper)
	}
	w.open = w.open[:f.Depth+1]

	outcome := decide(f, held)
	if f.Depth > 0 {
		asMember := outcome
		if asMember.Lead == nil {
			asMember.Lead = f.Result
		}
		w.open[f.Depth].merge(members{count: 1, lead: asMember, incomplete: outcome.Incomplete})
	}
	return outcome
}

func decide(f File, held members) Outcome {
	if outcome, decided := byPerson(f.Decision); decided {
		return outcome
	}
	own := byScore(f)
	if held.count == 0 {
		return own
	}
	// But for a package's, a container's own bytes are its structure. They count only if something is the matter with them.
	ownCounts := own.urgency >= unscanned || f.Result.Package || addressesModel(f.Result)
	outcome := held.lead
	if ownCounts && (own.MorePressing(outcome) || own.Named() && !outcome.MorePressing(own)) {
		outcome = own
	} else if outcome.Lead != nil {
		outcome.Reason = outcome.Lead.Path + ": " + outcome.cause
	}
	outcome.Incomplete = own.Incomplete || held.incomplete
	return outcome
}
