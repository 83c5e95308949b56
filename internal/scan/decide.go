package scan

import (
	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/result"
)

// Answer is a file's result, with its action decided.
type Answer struct {
	*result.Result
	Outcome policy.Outcome
	// Depth is 0 for an input, 1 for its members, and so on.
	Depth int
}

// A decider decides scores in the order of a walk. The only human decisions that it knows are an allow-list's.
type decider struct {
	allowed AllowList
	walk    policy.Walk
}

func (d *decider) decide(score *result.Result, depth int) Answer {
	file := policy.File{Result: score, Depth: depth}
	if d.allowed[score.SHA256] {
		file.Decision = &policy.Decision{Kind: policy.Allowance}
	}
	outcome := d.walk.Next(file)
	shown := *score // the score may still be needed, as a container's lead
	outcome.Apply(&shown)
	return Answer{Result: &shown, Outcome: outcome, Depth: depth}
}

// Decide returns the result of a file that is judged by itself.
func (s *Scanner) Decide(score *result.Result) *result.Result {
	d := decider{allowed: s.Allowed}
	return d.decide(score, 0).Result
}
