package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/present"
	"github.com/malkin-project/malkin/internal/service/api"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

func (s *site) samplePages() {
	for pattern, page := range map[string]func(*visit, *store.Sample) error{
		"GET /samples/{sha256}":        s.sample,
		"POST /samples/{sha256}/label": s.label,
		"POST /samples/{sha256}/release": func(v *visit, x *store.Sample) error {
			return v.then("/samples/"+x.SHA256, s.Analyst.Release(v.r.Context(), v.Name, x.SHA256))
		},
		"GET /samples/{sha256}/download": func(v *visit, x *store.Sample) error {
			send, err := s.Downloads.Start(v.r, v.Name, x)
			if err == nil {
				send(v.w)
			}
			return err
		},
	} {
		s.handle(pattern, store.Analyst, func(v *visit) error {
			x, err := s.Samples.Sample(v.r.Context(), v.r.PathValue("sha256"))
			if err != nil {
				return err
			}
			return page(v, x)
		})
	}
}

type samplePage struct {
	*store.Sample
	// Shown is the leading result, with the action on the whole sample.
	Shown       *result.Result
	Explanation *present.Shown
	Unexplained string
	Similar     []store.Neighbour
	// Guess is the label that confirming gives, and Choices those offered for relabelling.
	Guess   string
	Choices []string
}

func (s *site) sample(v *visit, x *store.Sample) (err error) {
	ctx, p := v.r.Context(), samplePage{Sample: x}
	v.Tab = "samples"
	if x.State == store.Queued {
		v.w.Header().Set("Refresh", "1")
		return s.show(v, http.StatusOK, "sample", p)
	}
	p.Shown = new(*x.Leader())
	p.Shown.Action = x.Action
	p.Shown.ActionReason = x.ActionReason
	if x.Error != "" {
		p.Shown.Error = x.Error
	}
	if f := p.Shown.Family; f != nil {
		p.Guess = f.Best
		if model.RoleByName(f.Best) == model.Background || f.Verdict == result.Benign {
			p.Guess = result.Benign
		}
		if e, err := s.Explain(ctx, x, ""); err == nil {
			p.Explanation = &present.Shown{Explanation: e}
		} else {
			_, p.Unexplained = api.Problem(s.Log, err)
		}
	}
	live, liveErr := s.Models.LiveModel(ctx)
	p.Choices = append(slices.DeleteFunc(live.Classes, func(name string) bool { return model.RoleByName(name) != model.Family }), result.Benign, result.Unknown)
	if p.Similar, err = s.Similar(ctx, x); err != nil || liveErr != nil {
		return cmp.Or(err, liveErr)
	}
	return s.show(v, http.StatusOK, "sample", p)
}

// label goes on to the next sample to review, so that an analyst never leaves the keyboard.
func (s *site) label(v *visit, x *store.Sample) error {
	if err := s.Analyst.Label(v.r.Context(), v.Name, x.SHA256, v.field("label")); err != nil {
		return err
	}
	next, err := s.Samples.Search(v.r.Context(), store.Query{Review: true, Limit: 1})
	if err != nil || len(next.Samples) == 0 {
		return v.then("/", err)
	}
	return v.goTo("/samples/" + next.Samples[0].SHA256)
}
