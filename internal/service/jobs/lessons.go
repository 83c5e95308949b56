package jobs

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/malkin-project/malkin/internal/filekind"
	"github.com/malkin-project/malkin/internal/index"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/tokens"
)

// The live classifier is derived from the live model's file and the lessons in the store, so every process has the same one.

const (
	defaultLessonPause = time.Second
	// maxBurst is how many pauses a lesson waits for the labelling to stop.
	maxBurst = 5
	// sweepEvery is how many pauses lie between looks at the labels that nothing prompted. They make up for clocks that differ.
	sweepEvery = 60
	// labelsAtOnce bounds one lesson.
	labelsAtOnce = 2000
)

// teacher keeps the lessons in step with the labels and the live model.
type teacher struct {
	s *Service
	// lastEvent is the end of the audit log as last seen.
	lastEvent int64
	// waited counts the pauses since the oldest change that has not been dealt with, and idle those since the last lesson.
	waited, idle int
}

// step is called after each pause. It teaches once the audit log has changed and then stood still.
func (t *teacher) step(ctx context.Context) error {
	last, err := t.s.Store.LastEvent(ctx)
	if err != nil {
		return err
	}
	changing := last != t.lastEvent
	t.lastEvent = last
	t.idle++
	if changing || t.waited > 0 {
		t.waited++
	}
	due := t.waited > maxBurst || t.waited > 0 && !changing || t.idle > sweepEvery
	if !due {
		return nil
	}
	postponed, err := t.s.teach(ctx)
	if errors.Is(err, store.ErrConflict) { // another process was quicker
		return nil
	}
	if err == nil && !postponed {
		t.waited = 0
	}
	t.idle = 0
	return err
}

// teach turns new labels into lessons and withdraws old ones, in one step. It reports whether some labels must wait for the next.
func (s *Service) teach(ctx context.Context) (postponed bool, err error) {
	learning, err := s.Store.Learning(ctx)
	if err != nil {
		return false, err
	}
	live, err := s.Store.LiveModel(ctx)
	if err != nil {
		return false, err
	}
	fresh, gone, err := s.Store.LabelChanges(ctx, labelsAtOnce)
	if err != nil || len(fresh)+len(gone) == 0 && live.ID == learning.Model {
		return false, err
	}
	base, err := s.readModel(ctx, live.ID)
	if err != nil {
		return false, err
	}
	stored, err := s.Store.Lessons(ctx)
	if err != nil {
		return false, err
	}
	before := map[string]store.Lesson{}
	for _, l := range stored {
		before[l.SHA256] = l
	}
	after := maps.Clone(before)
	for _, sha256 := range gone {
		l := after[sha256]
		l.State, l.Reason, l.Tokens = store.Withdrawn, "", nil
		after[sha256] = l
	}
	postponed = len(fresh) == labelsAtOnce
	for _, l := range fresh {
		err := s.prepareLesson(ctx, base, &l)
		if errors.Is(err, errQueued) {
			postponed = true
			continue
		}
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		if err != nil { // one file must not hold up the rest
			s.Log.Warn("a labelled file could not be read, and will be tried again", "sha256", l.SHA256, "error", err)
			continue
		}
		after[l.SHA256] = l
	}
	if err := s.gateLessons(base, after, live.ID != learning.Model); err != nil {
		return false, err
	}
	change := lessonChange(before, after)
	if len(change.Lessons) == 0 && live.ID == learning.Model {
		return postponed, nil
	}
	change.From = learning.Revision
	change.Model = live.ID
	defer s.forgetLive()
	return postponed, s.Store.ChangeLessons(ctx, change)
}

// prepareLesson reads the file of a new label. It leaves the lesson with no state, for the gate, unless it is skipped.
func (s *Service) prepareLesson(ctx context.Context, m *model.Model, l *store.Lesson) error {
	v, err := s.labelledViews(ctx, m, *l)
	if reason, ok := errors.AsType[unteachable](err); ok {
		l.State = store.Skipped
		l.Reason = string(reason)
		return nil
	}
	if err != nil {
		return err
	}
	l.File = hex.EncodeToString(v.SHA256[:])
	l.Kind = string(filekind.Of(v))
	l.Digest = int64(v.Digest())
	l.Tokens = v.Tokens.Encode()
	return nil
}

// lessonChange finds the lessons that differ, and sums them up for the audit log by label and fate.
func lessonChange(before, after map[string]store.Lesson) (change store.LessonChange) {
	counts := map[store.LessonCount]int{}
	for sha256, l := range after {
		old := before[sha256]
		if l.State == old.State && l.Labelled == old.Labelled && l.Reason == old.Reason {
			continue
		}
		change.Lessons = append(change.Lessons, l)
		counts[store.LessonCount{Label: l.Label, State: l.State, Reason: l.Reason}]++
		// Any change to an older label may undo what retraining made of it, too.
		if old.State != "" && (old.State != l.State || old.Label != l.Label) {
			change.Withdraws = true
		}
	}
	for c, files := range counts {
		detail := english.Plural(files, "file", "")
		if c.Reason != "" {
			detail += ": " + c.Reason
		}
		change.Events = append(change.Events, store.Event{Actor: gateActor, Event: "lesson-" + c.State, Subject: c.Label, Detail: detail})
	}
	slices.SortFunc(change.Events, func(a, b store.Event) int { return cmp.Compare(a.Subject+a.Event, b.Subject+b.Event) })
	return change
}

// examples converts lessons for the model, oldest first.
func examples(lessons []store.Lesson) ([]model.Example, error) {
	lessons = slices.SortedFunc(slices.Values(lessons), func(a, b store.Lesson) int {
		return cmp.Or(cmp.Compare(a.Labelled, b.Labelled), cmp.Compare(a.SHA256, b.SHA256))
	})
	all := make([]model.Example, len(lessons))
	for i, l := range lessons {
		held, err := tokens.Decode(l.Tokens)
		if err != nil {
			return nil, fmt.Errorf("the lesson of %s: %w", l.SHA256, err)
		}
		sample := index.Sample{SHA256: binaryHash(l.File), Digest: uint64(l.Digest)}
		all[i] = model.Example{Label: l.Label, Kind: filekind.Kind(l.Kind), Entry: index.Entry{Sample: sample, Tokens: held}}
	}
	return all, nil
}

// binaryHash decodes a SHA-256 that the service wrote.
func binaryHash(text string) (sum [32]byte) {
	_, _ = hex.Decode(sum[:], []byte(text))
	return sum
}

// withLessons lays the stored lessons over a model.
func (s *Service) withLessons(ctx context.Context, m *model.Model) (*model.Model, error) {
	lessons, err := s.Store.Lessons(ctx)
	if err != nil {
		return nil, err
	}
	var withdrawn []uint64
	for _, l := range lessons {
		if l.State == store.Withdrawn {
			withdrawn = append(withdrawn, uint64(l.Digest))
		}
	}
	taught, err := examples(slices.DeleteFunc(lessons, func(l store.Lesson) bool { return l.State != store.Taught }))
	if err != nil {
		return nil, err
	}
	return m.WithLessons(taught, withdrawn)
}
