package llm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/sony/gobreaker/v2"
)

const (
	// A service that fails this many questions in a row is left alone for a while, so that a dead one does not stall a long run.
	failuresToOpen = 3
	openFor        = 30 * time.Second

	longestRetryAfter = 5 * time.Minute
	waitForLoading    = 15 * time.Second
)

func newBreaker() *gobreaker.CircuitBreaker[Answer] {
	return gobreaker.NewCircuitBreaker[Answer](gobreaker.Settings{
		Timeout:     openFor,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToOpen },
		IsExcluded:  isOfOneQuestion,
	})
}

// isOfOneQuestion reports whether a failure says nothing about the next question.
func isOfOneQuestion(err error) bool {
	return errors.Is(err, context.Canceled) || causeOf(err) == maxTokensTooLarge
}

// Ask puts a question, and tries again where that can help. An error means that the service gave no answer.
func (c *Client) Ask(ctx context.Context, q Question) (Answer, error) {
	if err := c.questions.Acquire(ctx, 1); err != nil {
		return Answer{}, err
	}
	defer c.questions.Release(1)
	ask := func() (Answer, error) { return c.askWithRetries(ctx, q) }
	answer, err := c.breaker.Execute(ask)
	switch {
	case errors.Is(err, gobreaker.ErrOpenState):
		err = *c.lastFailure.Load()
	case errors.Is(err, gobreaker.ErrTooManyRequests):
		// Another question is finding out whether the service is back. If it is, this one must not lose its vote.
		answer, err = ask()
	}
	if err != nil {
		return Answer{}, errors.New(c.redact(err.Error()))
	}
	answer.Text = c.redact(answer.Text)
	return answer, nil
}

// redact removes the key, which some services quote back.
func (c *Client) redact(text string) string {
	if c.key == "" {
		return text
	}
	return strings.ReplaceAll(text, c.key, "[key]")
}

func (c *Client) askWithRetries(ctx context.Context, q Question) (Answer, error) {
	r := &request{Question: q, maxTokens: c.MaxTokens}
	places := 1
	var failure error // as the service gave it, without the retry library's wrapping
	try := func() (answer Answer, err error) {
		answer, failure = c.sendUntilAccepted(ctx, r, places)
		wait := retryAfter(failure)
		switch causeOf(failure) {
		case noFailure:
			return answer, nil
		case promptTooLong:
			return Answer{Stop: Overflow}, nil
		case againstPolicy:
			return Answer{Stop: Refused}, nil
		case maxTokensTooLarge:
			if !c.ownMaxTokens { // it was given up, so the prompt is at fault
				return Answer{Stop: Overflow}, nil
			}
			failure = fmt.Errorf("the model has no room for max_tokens: %d after this prompt; lower max_tokens, or leave it out (%w)", c.MaxTokens, failure)
			return answer, backoff.Permanent(failure)
		case permanent, temperatureRejected:
			return answer, backoff.Permanent(failure)
		case sharedContextFull:
			// The server drops every request in progress. Were they sent together again, it would drop them again.
			places = c.Concurrency
			failure = fmt.Errorf("the server's context is filled by other requests; give it a larger one, or fewer clients (%w)", failure)
		case modelLoading:
			wait = max(wait, waitForLoading)
		}
		switch {
		case wait > longestRetryAfter:
			return answer, backoff.Permanent(failure)
		case wait > 0:
			return answer, &backoff.RetryAfterError{Duration: wait}
		}
		return answer, failure
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Second / 4, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: 32 * time.Second}
	tries := uint(max(*c.Retries, 0)) + 1
	answer, err := backoff.Retry(ctx, try, backoff.WithBackOff(pauses), backoff.WithMaxTries(tries), backoff.WithMaxElapsedTime(0))
	if err == nil {
		return answer, nil
	}
	if ctx.Err() != nil {
		failure = ctx.Err()
	}
	if !isOfOneQuestion(failure) {
		c.lastFailure.Store(&failure)
	}
	return Answer{}, failure
}

// sendUntilAccepted sends a request, and again without each default of ours that the service rejects.
func (c *Client) sendUntilAccepted(ctx context.Context, r *request, places int) (Answer, error) {
	for {
		answer, err := c.sendOnce(ctx, *r, places)
		switch cause := causeOf(err); {
		case cause == maxTokensTooLarge && !c.ownMaxTokens && r.maxTokens > 0:
			r.maxTokens = 0 // the model has room for fewer, so the answer is still bounded
		case cause == temperatureRejected && !r.noTemperature:
			r.noTemperature = true
		default:
			return answer, err
		}
	}
}

// sendOnce sends a request within the limits on rate, concurrency and time. One that takes all the places goes alone.
func (c *Client) sendOnce(ctx context.Context, r request, places int) (Answer, error) {
	if err := c.requests.Acquire(ctx, int64(places)); err != nil {
		return Answer{}, err
	}
	defer c.requests.Release(int64(places))
	if err := c.limiter.Wait(ctx); err != nil {
		return Answer{}, err
	}
	timed, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	answer, err := c.send(timed, r)
	if errors.Is(err, context.DeadlineExceeded) && timed.Err() != nil {
		return Answer{}, fmt.Errorf("it took over %v; raise timeout in a voters file, or use a faster model", c.Timeout)
	}
	if e, ok := errors.AsType[*statusError](err); ok {
		e.message = c.redact(e.message) // before it is shortened, which could leave a part of the key
	}
	cutOff := answer.Stop == CutOff || answer.Stop == Overthought
	if cutOff && answer.OutputTokens > 0 && answer.OutputTokens < c.MaxTokens {
		answer.Stop = OutOfRoom
	}
	return answer, err
}
