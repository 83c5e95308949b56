package malkin

import (
	"errors"
	"iter"
)

var errStopped = errors.New("the caller stopped")

// sequence turns work that emits values into an iterator, which ends with the work's error if it has one.
func sequence[T any](work func(emit func(*T) error) error) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		err := work(func(value *T) error {
			if !yield(value, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}
