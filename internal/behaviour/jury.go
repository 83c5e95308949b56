package behaviour

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/cache"
	"golang.org/x/sync/errgroup"

	"github.com/malkin-project/malkin/internal/cachedir"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/llm"
	"github.com/malkin-project/malkin/result"
)

// Options say how a jury works.
type Options struct {
	Method Method
	// Prompt is for the voters that have none of their own.
	Prompt string
	// Budget is the characters of evidence that each voter gets.
	Budget int
	// AllVotes asks every voter, even once the vote is settled.
	AllVotes bool
}

// A Jury is voters who are ready to be asked. It is safe for concurrent use.
type Jury struct {
	Options
	Names   []string
	Weights []float64
	clients []*llm.Client
	prompts []*prompt
	cache   *cache.Cache
	usage   *usage
}

type usage struct{ calls, cached, input, output atomic.Int64 }

// NewJury checks voters and prepares them. It contacts no one.
func NewJury(voters []Voter, o Options) (*Jury, error) {
	o.Method, o.Budget = cmp.Or(o.Method, Hierarchical), cmp.Or(o.Budget, DefaultBudget)
	if o.Budget < 4*maxLine {
		return nil, fmt.Errorf("the budget must be at least %d characters", 4*maxLine)
	}
	j := &Jury{Options: o, usage: new(usage)}
	for i, v := range voters {
		weight, weightErr := v.weight()
		client, clientErr := llm.New(v.Config)
		p, promptErr := loadPrompt(cmp.Or(v.Prompt, o.Prompt))
		if err := cmp.Or(weightErr, clientErr, promptErr); err != nil {
			return nil, fmt.Errorf("voter %d (%s): %w", i+1, v.name(), err)
		} else if slices.Contains(j.Names, v.name()) {
			return nil, fmt.Errorf("two voters are called %s; give each a name of its own", v.name())
		}
		j.Names, j.Weights, j.clients, j.prompts = append(j.Names, v.name()), append(j.Weights, weight), append(j.clients, client), append(j.prompts, p)
	}
	if sum(j.Weights) == 0 {
		return nil, errors.New("no voter has any weight")
	}
	var err error
	j.cache, err = cachedir.Open("answers")
	return j, err
}

// withPrompt returns the same jury, with every voter given one prompt.
func (j *Jury) withPrompt(name string) (*Jury, error) {
	p, err := loadPrompt(name)
	other := *j
	other.prompts = slices.Repeat([]*prompt{p}, len(j.prompts))
	return &other, err
}

// Usage says what the jury has spent.
func (j *Jury) Usage() string {
	u := j.usage
	return fmt.Sprintf("%d calls used %d input and %d output tokens; %d answers came from the cache", u.calls.Load(), u.input.Load(), u.output.Load(), u.cached.Load())
}

// Verdict is the jury's answer on one sample.
type Verdict struct {
	ID    string `json:"id"`
	Error string `json:"error,omitempty"`
	*result.Behaviour

	votes []Label
	truth Label
}

// Judge asks about a sample, in as many rounds as it takes to settle the vote.
// The verdict has an error if the sample is unreadable, or if a voter that could have changed it gave no answer.
func (j *Jury) Judge(ctx context.Context, s *Sample) *Verdict {
	evidence, truncated := s.evidence(j.Budget)
	b := &result.Behaviour{Meaning: Meaning, Truncated: truncated, Votes: make([]result.Vote, len(j.Names))}
	v := &Verdict{ID: result.Escape(s.ID), Behaviour: b, votes: slices.Repeat([]Label{Unasked}, len(j.Names)), truth: s.Truth}
	b.AddressesModel = addressesModel(s.Code) || addressesModel(strings.Join(s.Strings, "\n")) || addressesModel(strings.Join(s.Imports, " "))
	shares := j.Method.shares(j.Weights)
	var round []int
	for i, name := range j.Names {
		b.Votes[i], round = result.Vote{Voter: name, Weight: shares[i], Status: "not_needed"}, append(round, i)
	}
	if !j.AllVotes {
		round = j.Method.Next(v.votes, j.Weights)
	}
	if s.Err != nil || evidence == "" {
		round, v.Error = nil, result.Escape(cmp.Or(s.Err, errors.New("it has no code, imports or strings to judge")).Error())
	}
	for ; len(round) > 0; round = j.Method.Next(v.votes, j.Weights) {
		var asking sync.WaitGroup
		for _, i := range round {
			asking.Go(func() { v.votes[i] = j.ask(ctx, i, evidence, &b.Votes[i]) })
		}
		asking.Wait()
	}
	label, stage := j.Method.Decide(v.votes, j.Weights)
	b.Label, b.Stage = label.String(), stage
	heard := slices.Clone(v.votes)
	for i, vote := range b.Votes {
		if vote.Failed {
			heard[i] = Unasked
		}
	}
	if failed := slices.IndexFunc(b.Votes, func(v result.Vote) bool { return v.Failed }); failed >= 0 && !j.Method.settled(heard, shares) {
		v.Error = fmt.Sprintf("%s gave no answer: %s", b.Votes[failed].Voter, b.Votes[failed].Reason)
	}
	return v
}

// ask gets one vote, from the cache if it can. A refusal is kept like any answer, and never asked again in other words.
func (j *Jury) ask(ctx context.Context, voter int, evidence string, vote *result.Vote) Label {
	c, q := j.clients[voter], j.prompts[voter].question(evidence)
	limits := fmt.Sprint(c.MaxTokens, c.Context, c.Unconstrained)
	key := sha256.Sum256(fmt.Appendf(nil, "%q", []any{j.Names[voter], c.API, c.URL, c.Model, c.ReasoningEffort + c.Think, limits, q}))
	var answer llm.Answer
	vote.Status = "abstained"
	if stored, _, err := j.cache.GetBytes(key); err == nil && json.Unmarshal(stored, &answer) == nil {
		vote.Cached = true
		j.usage.cached.Add(1)
	} else if answer, err = c.Ask(ctx, q); err != nil {
		vote.Reason, vote.Failed = result.Escape(strings.Join(strings.Fields(err.Error()), " ")), true
		return Abstained
	} else {
		vote.InputTokens, vote.OutputTokens = answer.InputTokens, answer.OutputTokens
		j.usage.calls.Add(1)
		j.usage.input.Add(answer.InputTokens)
		j.usage.output.Add(answer.OutputTokens)
		if !answer.Stop.DependsOnServer() {
			stored, _ = json.Marshal(answer)  // plain data
			_ = j.cache.PutBytes(key, stored) // an answer that is not kept is only asked for again
		}
	}
	label, reason := Abstained, string(answer.Stop)
	if answer.Stop == "" {
		label, reason = Normalise(answer.Text)
	}
	vote.Reason = reason
	if label != Abstained {
		vote.Status, vote.Label = "voted", label.String()
	}
	return label
}

// inFlight is how many samples are judged at once. Each voter has its own, lower limit.
const inFlight = 16

// JudgeAll judges the samples that source yields, several at a time, and emits the verdicts in their order.
func (j *Jury) JudgeAll(ctx context.Context, source func(context.Context, func(*Sample) error) error, emit func(*Verdict) error) error {
	group, ctx := errgroup.WithContext(ctx)
	pending := make(chan chan *Verdict, inFlight)
	var sourceErr error // reported after the verdicts that came before it
	group.Go(func() error {
		defer close(pending)
		sourceErr = source(ctx, func(s *Sample) error {
			done := make(chan *Verdict, 1)
			select {
			case pending <- done:
				go func() { done <- j.Judge(ctx, s) }()
			case <-ctx.Done():
			}
			return ctx.Err()
		})
		return nil
	})
	group.Go(func() error {
		for done := range pending {
			v := <-done
			if err := ctx.Err(); err != nil {
				return err
			} else if err := emit(v); err != nil {
				return err
			}
		}
		return nil
	})
	return cmp.Or(group.Wait(), sourceErr)
}

// Annotate adds the jury's answer to a scanned file's result. A vote never clears or quarantines a file.
func (j *Jury) Annotate(ctx context.Context, f *intake.File, r *result.Result) {
	if standsForMembers(f) {
		return
	}
	v := j.Judge(ctx, FromFile(ctx, f))
	if r.Behaviour = v.Behaviour; v.Error != "" {
		r.Warnings = append(r.Warnings, "its kind is not settled: "+v.Error)
	}
}
