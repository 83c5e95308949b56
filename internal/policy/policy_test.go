package policy

import (
	"fmt"
	"testing"

	"github.com/malkin-project/malkin/result"
)

// scored returns a score that a word describes.
func scored(word string) *result.Result {
	r := &result.Result{Path: word, Status: result.OK}
	switch word {
	case "queued":
		return nil
	case "sure":
		r.Family = &result.Family{Verdict: "Sure", Confidence: 0.999, Bound: &result.Bound{Met: true}}
	case "unsure":
		r.Family = &result.Family{Verdict: "Unsure", Confidence: 0.9, Bound: &result.Bound{}}
	case "unbounded":
		r.Family = &result.Family{Verdict: "Unbounded", Confidence: 0.999}
	case "benign", "unknown":
		r.Family = &result.Family{Verdict: word}
	case "program":
		r.Package = true
		r.Family = &result.Family{Verdict: result.Unknown}
	case "talking":
		r.Family = &result.Family{Verdict: result.Benign}
		r.Behaviour = &result.Behaviour{AddressesModel: true}
	case "partial":
		r.Status = result.Partial
		r.Family = &result.Family{Verdict: result.Unknown}
	default:
		r.Status = result.Status(word)
	}
	return r
}

func summary(o Outcome) string {
	text := string(o.Action)
	if o.Named() {
		text += " " + o.Family
	}
	if o.Incomplete {
		text += " incomplete"
	}
	return text
}

func TestTheTableForOneFile(t *testing.T) {
	held := &result.Family{Verdict: "Earlier"}
	cases := []struct {
		file File
		want string
	}{
		{File{Result: scored("sure"), Decision: &Decision{Kind: Allowance}}, "pass"},
		{File{Result: scored("sure"), Decision: &Decision{Kind: Release}, Held: held}, "pass"},
		{File{Result: scored("encrypted"), Decision: &Decision{Kind: Label, Label: "benign"}}, "pass"},
		{File{Result: scored("benign"), Decision: &Decision{Kind: Label, Label: "Mine"}}, "quarantine Mine"},
		{File{Result: scored("sure"), Decision: &Decision{Kind: Label, Label: "unknown"}}, "quarantine Sure"},
		{File{Result: scored("sure"), Held: held}, "quarantine Sure"},
		{File{Result: scored("benign"), Held: held}, "quarantine Earlier"},
		{File{Result: scored("queued"), Held: held}, "quarantine Earlier incomplete"},
		{File{Result: scored("unsure")}, "review Unsure"},
		{File{Result: scored("unbounded")}, "review Unbounded"},
		{File{Result: scored("partial")}, "review incomplete"},
		{File{Result: scored("too_large")}, "review incomplete"},
		{File{Result: scored("queued")}, "review incomplete"},
		{File{Result: scored("benign")}, "pass"},
		{File{Result: scored("talking")}, "review"},
		{File{Result: scored("unknown")}, "review"},
		{File{Result: scored("empty")}, "review"},
		{File{Result: scored("too_small")}, "review"},
	}
	for i, c := range cases {
		if got := summary(Decide([]File{c.file})[0]); got != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}

func TestAContainerTakesItsMostPressingMember(t *testing.T) {
	at := func(depth int, word string) File { return File{Result: scored(word), Depth: depth} }
	allowed := func(f File) File {
		f.Decision = &Decision{Kind: Allowance}
		return f
	}
	cases := []struct {
		files []File
		want  string // the input's outcome, verdict and lead
	}{
		{[]File{at(1, "benign"), at(1, "benign"), at(0, "unknown")}, "pass, benign, benign"},
		{[]File{at(1, "benign"), at(1, "unknown"), at(0, "unknown")}, "review, unknown, unknown"},
		{[]File{at(1, "benign"), at(0, "program")}, "review, unknown, "},
		{[]File{at(1, "sure"), at(0, "program")}, "quarantine Sure, Sure, sure"},
		{[]File{at(1, "benign"), at(0, "partial")}, "review incomplete, unknown, "},
		{[]File{at(1, "unsure"), at(1, "encrypted"), at(0, "partial")}, "review Unsure incomplete, Unsure, unsure"},
		{[]File{at(1, "unsure"), at(2, "sure"), at(1, "unknown"), at(1, "benign"), at(0, "unknown")}, "quarantine Sure, Sure, sure"},
		{[]File{allowed(at(1, "sure")), at(1, "unknown"), at(0, "unknown")}, "review, unknown, unknown"},
		{[]File{at(2, "sure"), allowed(at(1, "partial")), at(0, "unknown")}, "pass, unknown, partial"},
		{[]File{at(1, "sure"), allowed(at(0, "unknown"))}, "pass, unknown, "},
		{[]File{at(1, "benign"), at(0, "sure")}, "quarantine Sure, Sure, "},
		{[]File{at(1, "sure"), at(0, "benign")}, "quarantine Sure, Sure, sure"},
		{[]File{at(1, "unknown"), at(0, "benign")}, "review, benign, unknown"},
		{[]File{at(1, "sure"), at(0, "unknown"), at(0, "benign")}, "pass, benign, "},
	}
	for i, c := range cases {
		last := len(c.files) - 1
		outcome := Decide(c.files)[last]
		r := c.files[last].Result
		outcome.Apply(r)
		if got := fmt.Sprintf("%s, %s, %s", summary(outcome), r.Family.Verdict, r.Lead); got != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}
