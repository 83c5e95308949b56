package api

import (
	"context"

	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
)

// Similar lists the samples that are most like one.
type Similar func(ctx context.Context, x *store.Sample) ([]store.Neighbour, error)

// Groups sorts the review queue by likeness, and acts on many files at once.
type Groups interface {
	Groups(ctx context.Context) (jobs.Groups, error)
	Group(ctx context.Context, sha256 string) (jobs.Group, error)
	LabelGroup(ctx context.Context, actor, label string, hashes []string) (jobs.GroupChange, error)
	UndoGroupLabel(ctx context.Context, actor, label string, hashes []string) (jobs.GroupChange, error)
	GroupRule(ctx context.Context, actor, family string, hashes []string) ([]byte, error)
}

// RuleDisposition makes a browser save a rule.
const RuleDisposition = `attachment; filename="group.yar"`

func (s *server) groups() {
	route(s, "GET /api/v1/groups", store.Analyst, "Group the review queue's latest unknown samples", func(ctx context.Context, _ *nothing) (*body[jobs.Groups], error) {
		return reply(s.Groups.Groups(ctx))
	})

	type groupLabel struct {
		Files []string `json:"files" doc:"The hashes of samples or members"`
		Label string   `json:"label" doc:"A family, benign, or unknown"`
	}
	route(s, "POST /api/v1/groups/label", store.Analyst, "Label those of some files that have no label", func(ctx context.Context, in *body[groupLabel]) (*body[jobs.GroupChange], error) {
		return reply(s.Groups.LabelGroup(ctx, actor(ctx), in.Body.Label, in.Body.Files))
	})

	route(s, "POST /api/v1/groups/label/undo", store.Analyst, "Undo a label on those of some files that still have it", func(ctx context.Context, in *body[groupLabel]) (*body[jobs.GroupChange], error) {
		return reply(s.Groups.UndoGroupLabel(ctx, actor(ctx), in.Body.Label, in.Body.Files))
	})

	type groupRule struct {
		Files  []string `json:"files" doc:"The hashes of samples or members"`
		Family string   `json:"family,omitempty" maxLength:"100" doc:"What to call the rule"`
	}
	type ruleFile struct {
		Type        string `header:"Content-Type"`
		Disposition string `header:"Content-Disposition"`
		Body        []byte
	}
	route(s, "POST /api/v1/groups/rule", store.Analyst, "Make a YARA rule for some files", func(ctx context.Context, in *body[groupRule]) (*ruleFile, error) {
		text, err := s.Groups.GroupRule(ctx, actor(ctx), in.Body.Family, in.Body.Files)
		return &ruleFile{"text/plain; charset=utf-8", RuleDisposition, text}, err
	})
}
