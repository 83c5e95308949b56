package intake

import (
	"errors"
	"slices"
	"time"
)

const (
	// sureGuesses is how many of a message's words are tried until twice maxGuessTime is spent,
	// so that one archive whose password is nowhere does not use up the time of the others.
	sureGuesses = 3
	// maxGuessTime is how long one input may spend on finding words, and on those that do not fit.
	// 7z and RAR derive a key slowly by design, and the archive says how slowly.
	maxGuessTime = 2 * time.Second
)

// guesses are the words of the messages that are open, which may be the passwords of the archives in them.
type guesses struct {
	// messages has the outermost first. Each gives the same slice on every call, with its likeliest word first.
	messages []func() []string
	wasted   time.Duration
}

// offerWords makes a message's words available to all that is yielded until withdraw is called.
func (a *archive) offerWords(words func() []string) (withdraw func()) {
	g := &a.budget.guesses
	g.messages = append(g.messages, words)
	return func() { g.messages = g.messages[:len(g.messages)-1] }
}

// guessPassword is [archive.findPassword] for the words of the messages around the archive.
func (a *archive) guessPassword(try func(string) error) (string, error) {
	g := &a.budget.guesses
	// The likeliest words of every message go before the other words of any.
	for _, sure := range []bool{true, false} {
		for _, message := range slices.Backward(g.messages) {
			limit := maxGuessTime
			if sure {
				limit *= 2
			}
			if g.wasted >= limit {
				break
			}
			started := time.Now()
			words := message()
			g.wasted += time.Since(started)
			first, end := 0, min(sureGuesses, len(words))
			if !sure {
				first, end = end, len(words)
			}
			for i := first; i < end && a.ctx.Err() == nil && g.wasted < limit; i++ {
				started := time.Now()
				word := words[i]
				if err := try(word); !errors.Is(err, errPassword) {
					words[0], words[i] = word, words[0] // the next member is likely to share it
					return word, err
				}
				g.wasted += time.Since(started)
			}
		}
	}
	return "", errPassword
}
