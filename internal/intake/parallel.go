package intake

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Map calls work on the source's files on all cores, and emit with the outcomes in the source's order.
// It closes each file, and holds only a few at a time.
func Map[T any](ctx context.Context, source Source, work func(context.Context, *File) T, emit func(T) error) error {
	return Ordered(ctx, source, work, (*File).Close, emit)
}

// Ordered is [Map] for any input. release gets each one that the source yields, worked on or not.
func Ordered[In, T any](ctx context.Context, source func(context.Context, func(In) error) error, work func(context.Context, In) T, release func(In), emit func(T) error) error {
	type job struct {
		input In
		done  chan T
	}
	workers := runtime.GOMAXPROCS(0)
	// Outcomes are small, so many may queue behind one slow file; open files may not.
	jobs, pending := make(chan job, workers), make(chan chan T, 64*workers)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var group errgroup.Group
	group.Go(func() error {
		defer close(pending)
		defer close(jobs)
		return source(ctx, func(input In) error {
			j := job{input, make(chan T, 1)}
			select {
			case pending <- j.done:
				jobs <- j
				return nil
			case <-ctx.Done():
				release(input)
				return ctx.Err()
			}
		})
	})
	for range workers {
		group.Go(func() error {
			for j := range jobs {
				j.done <- work(ctx, j.input)
				release(j.input)
			}
			return nil
		})
	}
	// emit runs on the caller's goroutine, as the body of a range loop must.
	var err error
	for done := range pending {
		outcome := <-done
		if err = ctx.Err(); err == nil { // otherwise the outcome may be of a read that was cut short
			err = emit(outcome)
		}
		if err != nil {
			break
		}
	}
	cancel()
	if walkErr := group.Wait(); err == nil {
		return walkErr
	}
	return err
}
