package web

import (
	"context"
	"errors"

	"github.com/malkin-project/malkin/internal/service/store"
)

// Reviews is what the pages need, beyond the API's calls, to lead analysts through the queue.
type Reviews interface {
	Claim(ctx context.Context, r store.Reviewer, sha256 string) (other string, err error)
	ClaimNext(ctx context.Context, r store.Reviewer) (sha256 string, err error)
	LabelNames(ctx context.Context) ([]string, error)
	Holders(ctx context.Context, sha256 string, limit int) ([]store.Holder, error)
}

func (v *visit) reviewer() store.Reviewer { return store.Reviewer{Name: v.Name, Session: v.session()} }

func (s *site) decisionPages() {
	s.handle("POST /samples/{sha256}/label", store.Analyst, s.label)
	s.decision("label/undo", store.Analyst, func(v *visit, sha256 string) error {
		return s.Analyst.UndoLabel(v.r.Context(), v.Name, sha256, v.field("label"))
	})
	s.decision("release", store.Analyst, func(v *visit, sha256 string) error {
		return s.Analyst.Release(v.r.Context(), v.Name, sha256)
	})
	s.decision("release/undo", store.Analyst, func(v *visit, sha256 string) error {
		return s.Analyst.UndoRelease(v.r.Context(), v.Name, sha256)
	})
	s.decision("allow", store.Admin, func(v *visit, sha256 string) error {
		return s.AllowList.Allow(v.r.Context(), store.Allowance{SHA256: sha256, Note: v.field("note"), Actor: v.Name})
	})
	s.decision("allow/undo", store.Admin, func(v *visit, sha256 string) error {
		return s.AllowList.Disallow(v.r.Context(), v.Name, sha256)
	})
}

// decision registers a form that decides on a file, and then shows it.
func (s *site) decision(name string, role store.Role, decide func(v *visit, sha256 string) error) {
	s.handle("POST /samples/{sha256}/"+name, role, func(v *visit) error {
		x, err := s.Samples.WithMembers(v.r.Context(), v.r.PathValue("sha256"), 0, 1)
		if err != nil {
			return err
		}
		err = decide(v, x.SHA256)
		if errors.Is(err, store.ErrStaleLabel) {
			return s.sample(v, "Nothing was undone. "+sentence(err.Error()))
		}
		return v.then(samplePath(x.SHA256), err)
	})
}

// labelledParameter names, in the query of the page that follows a label, the file that got it.
const labelledParameter = "labelled"

// label goes on to the next sample to review, so that an analyst never leaves the keyboard. From a member it goes back to the archive.
func (s *site) label(v *visit) error {
	ctx := v.r.Context()
	x, err := s.Samples.WithMembers(ctx, v.r.PathValue("sha256"), 0, 1)
	if err != nil {
		return err
	}
	err = s.Analyst.ReplaceLabel(ctx, v.Name, x.SHA256, v.field("label"), new(v.field("replaces")))
	if errors.Is(err, store.ErrStaleLabel) {
		return s.sample(v, "Your label, "+v.field("label")+", was not saved. "+sentence(err.Error()))
	} else if err != nil {
		return err
	}
	notice := "?" + labelledParameter + "=" + x.SHA256
	if x.Inside != "" {
		return v.goTo(samplePath(x.Inside) + notice)
	}
	next, err := s.Reviews.ClaimNext(ctx, v.reviewer())
	if errors.Is(err, store.ErrNotFound) {
		return v.goTo("/" + notice)
	}
	return v.then(samplePath(next)+notice, err)
}

// justLabelled returns the file that the query names as labelled, as long as its label is this analyst's.
func (s *site) justLabelled(v *visit) *store.Sample {
	sha256 := v.r.URL.Query().Get(labelledParameter)
	if sha256 == "" {
		return nil
	}
	x, err := s.Samples.WithMembers(v.r.Context(), sha256, 0, 1)
	if err != nil || x.LabelledBy != v.Name {
		return nil
	}
	return x
}
