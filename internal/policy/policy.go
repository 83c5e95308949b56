// Package policy turns scores and what people have said into actions. It is the
// only place that does, and every interface asks it at the time that it answers.
package policy

import (
	"fmt"

	"github.com/malkin-project/malkin/result"
)

// Kind is a kind of human decision.
type Kind string

// The kinds of decision.
const (
	Allowance Kind = "allowance"
	Release   Kind = "release"
	Label     Kind = "label"
)

// Decision is the latest standing human decision on a hash.
type Decision struct {
	Kind Kind
	// Label is a family or [result.Benign], for a decision of that kind. [result.Unknown] decides nothing.
	Label string
	// By names the person, where one is known.
	By string
}

// File is an input, or a member of one, with all that bears on its action.
type File struct {
	// Result is its score, or nil if it has none yet. Its action is not read.
	Result *result.Result
	// Depth is 0 for an input, 1 for its members, and so on.
	Depth    int
	Decision *Decision
	// Held is an earlier model's score that put the file in quarantine.
	Held *result.Family
}

// Outcome is what should happen to a file, and to all that it holds.
type Outcome struct {
	Action result.Action
	Reason string
	// Family is the name of the file's family, if it counts as named.
	Family string
	// Incomplete is set if a part of the file was not scanned, and no person has decided on that part.
	Incomplete bool
	// Lead is the score of the member that speaks for a container. It is nil where the file speaks for itself.
	Lead *result.Result

	urgency urgency
	// confidence orders outcomes of one urgency.
	confidence float64
	// cause is Reason without the lead's path.
	cause string
}

// Named reports whether the file counts as named to a family.
func (o Outcome) Named() bool { return o.Family != "" }

// An urgency says how pressing an outcome is.
type urgency int

const (
	passed urgency = iota
	tiny
	unknown
	unscanned
	namedForReview
	quarantined
)

// MorePressing reports whether o should be looked at before other.
func (o Outcome) MorePressing(other Outcome) bool {
	if o.urgency != other.urgency {
		return o.urgency > other.urgency
	}
	return o.confidence > other.confidence
}

func newOutcome(u urgency, reason string) Outcome {
	o := Outcome{Action: result.Review, Reason: reason, urgency: u, cause: reason}
	switch u {
	case passed:
		o.Action = result.Pass
	case quarantined:
		o.Action = result.Quarantine
	}
	return o
}

// byPerson returns the outcome of a human decision, if it decides anything.
func byPerson(d *Decision) (o Outcome, decided bool) {
	if d == nil || d.Kind == Label && (d.Label == "" || d.Label == result.Unknown) {
		return Outcome{}, false
	}
	by := ""
	if d.By != "" {
		by = " by " + d.By
	}
	switch {
	case d.Kind == Allowance:
		return newOutcome(passed, "its hash is on the allow-list"), true
	case d.Kind == Release:
		return newOutcome(passed, "released from quarantine"+by), true
	case d.Label == result.Benign:
		return newOutcome(passed, "labelled benign"+by), true
	}
	o = newOutcome(quarantined, "labelled "+d.Label+by)
	o.Family = d.Label
	o.confidence = 2 // above any model's
	return o, true
}

// byScore returns the outcome of a file's own bytes.
func byScore(f File) Outcome {
	r := f.Result
	incomplete := r == nil || !r.Status.Complete()
	var o Outcome
	switch {
	case r != nil && r.Family.Quarantines():
		o = byName(r.Family)
	case f.Held != nil:
		o = newOutcome(quarantined, fmt.Sprintf("model %s put it in quarantine, and only a person takes it out", f.Held.Model))
		o.Family = f.Held.Verdict
		o.confidence = f.Held.Confidence
	case r == nil:
		o = newOutcome(unscanned, "the file has not been scanned yet")
	case r.Named():
		o = byName(r.Family)
	case incomplete:
		o = newOutcome(unscanned, "the file was not fully scanned")
	case r.Family == nil:
		o = newOutcome(tiny, "the file is too small for a verdict")
	case r.Family.Verdict != result.Benign:
		o = newOutcome(unknown, "the verdict is unknown, which does not mean clean")
	case addressesModel(r):
		o = newOutcome(unknown, "it holds text that seems meant for a language model")
	default:
		o = newOutcome(passed, "the verdict is benign")
	}
	o.Incomplete = incomplete
	return o
}

func addressesModel(r *result.Result) bool {
	return r.Behaviour != nil && r.Behaviour.AddressesModel
}

// byName returns the outcome of a score that names a family.
func byName(f *result.Family) Outcome {
	var o Outcome
	switch b := f.Bound; {
	case b == nil:
		o = newOutcome(namedForReview, "the model has no false-positive bound measured on clean files")
	case !b.Met:
		o = newOutcome(namedForReview, fmt.Sprintf("the confidence is below the quarantine threshold of %.4f", b.Threshold))
	default:
		reason := fmt.Sprintf("at this confidence, at most %.2f%% of clean files are named (measured on %d)", 100*b.FalsePositiveRate, b.CleanFiles)
		o = newOutcome(quarantined, reason)
	}
	o.Family = f.Verdict
	o.confidence = f.Confidence
	return o
}

// Apply writes an outcome into the score that it was decided from, for showing.
// A container takes its lead's verdict, unless it has one of its own and the lead is not named.
func (o Outcome) Apply(r *result.Result) {
	r.Action = o.Action
	r.ActionReason = o.Reason
	if o.Lead == nil {
		return
	}
	r.Lead = o.Lead.Path
	if r.Family == nil || o.Lead.Family == nil {
		return
	}
	if r.Family.Verdict == result.Unknown || o.Lead.Named() {
		family := *o.Lead.Family
		family.Reason = o.Lead.Path + ": " + family.Reason
		if r.Status != result.OK && family.Verdict == result.Benign {
			return // what was not scanned is not benign
		}
		r.Family = &family
	}
}
