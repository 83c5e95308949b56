package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service/api"
	"github.com/malkin-project/malkin/internal/service/jobs"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

// maxGroupFormSize has room for the hashes of the largest group.
const maxGroupFormSize = 160 << 10

func formLimit(r *http.Request) int64 {
	if strings.HasPrefix(r.Pattern, "POST /groups/") {
		return maxGroupFormSize
	}
	return maxFormSize
}

func (s *site) groupPages() {
	s.handle("GET /groups", store.Analyst, s.groups)
	s.handle("GET /groups/{sha256}", store.Analyst, s.group)
	s.handle("POST /groups/label", store.Analyst, func(v *visit) error { return s.changeGroup(v, false) })
	s.handle("POST /groups/undo", store.Analyst, func(v *visit) error { return s.changeGroup(v, true) })
	s.handle("POST /groups/rule", store.Analyst, s.groupRule)
	s.handle("POST /lessons/approve", store.Admin, func(v *visit) error {
		return v.then("/groups#lessons", s.Learning.ApproveLessons(v.r.Context(), v.Name, v.field("label")))
	})
}

func (s *site) groups(v *visit) error {
	groups, err := s.Groups.Groups(v.r.Context())
	if err != nil {
		return err
	}
	lessons, err := s.Learning.LessonCounts(v.r.Context())
	if err != nil {
		return err
	}
	v.Tab = "groups"
	return s.show(v, http.StatusOK, "groups", struct {
		Queue   jobs.Groups
		Lessons []store.LessonCount
	}{groups, lessons})
}

func (s *site) group(v *visit) error {
	ctx := v.r.Context()
	group, err := s.Groups.Group(ctx, v.r.PathValue("sha256"))
	if err != nil {
		return err
	}
	live, err := s.Models.LiveModel(ctx)
	if err != nil {
		return err
	}
	lessons, err := s.Learning.LessonCounts(ctx)
	if err != nil {
		return err
	}
	names := live.Classes
	for _, l := range lessons {
		names = append(names, l.Label)
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return model.RoleByName(name) != model.Family })
	v.Tab = "groups"
	return s.show(v, http.StatusOK, "group", struct {
		jobs.Group
		Choices []string
	}{group, append(names, result.Benign, result.Unknown)})
}

func (s *site) changeGroup(v *visit, undo bool) error {
	change := s.Groups.LabelGroup
	if undo {
		change = s.Groups.UndoGroupLabel
	}
	done, err := change(v.r.Context(), v.Name, v.field("label"), v.r.PostForm["file"])
	if err != nil {
		return err
	}
	v.Tab = "groups"
	return s.show(v, http.StatusOK, "group-labelled", struct {
		jobs.GroupChange
		Label  string
		Undone bool
	}{done, v.field("label"), undo})
}

func (s *site) groupRule(v *visit) error {
	text, err := s.Groups.GroupRule(v.r.Context(), v.Name, strings.TrimSpace(v.field("label")), v.r.PostForm["file"])
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.w.Header().Set("Content-Disposition", api.RuleDisposition)
	_, _ = v.w.Write(text) // the client has gone
	return nil
}
