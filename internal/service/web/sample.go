package web

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/present"
	"github.com/malkin-project/malkin/internal/service/api"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

// How many rows the tables of a sample's page have.
const (
	membersOnPage   = 100
	sightingsOnPage = 20
	holdersOnPage   = 10
)

func (s *site) samplePages() {
	s.handle("GET /samples/{sha256}", store.Analyst, func(v *visit) error { return s.sample(v, "") })
	s.handle("GET /samples/{sha256}/download", store.Analyst, s.download)
	s.decisionPages()
}

type samplePage struct {
	*store.Sample
	// Notice is the file that the analyst has just labelled.
	Notice *store.Sample
	// Refused says why the analyst's label on this file was not taken.
	Refused string
	// OpenedBy names another analyst who has the sample open.
	OpenedBy string
	// Guess is the label that confirming gives, if the verdict is one to confirm.
	Guess string
	// Choices are the names suggested for a label.
	Choices []string

	Fingerprint    store.Fingerprint
	Holders        []store.Holder
	Sightings      store.Sightings
	SightingsPager pager
	MembersSkipped int
	MembersPager   pager

	Explanation *present.Shown
	Unexplained string
	Similar     []store.Neighbour
}

// FirstMember and LastMember number the members that the page lists, from 1.
func (p samplePage) FirstMember() int { return p.MembersSkipped + 1 }
func (p samplePage) LastMember() int  { return p.MembersSkipped + len(p.Members) }

// sample shows a sample or a member.
func (s *site) sample(v *visit, refused string) (err error) {
	ctx := v.r.Context()
	v.Tab = "samples"
	p := samplePage{Notice: s.justLabelled(v), Refused: refused, MembersSkipped: v.skipped("members")}
	if p.Sample, err = s.Samples.WithMembers(ctx, v.r.PathValue("sha256"), p.MembersSkipped, membersOnPage); err != nil {
		return err
	}
	if p.State == store.Queued {
		v.w.Header().Set("Refresh", "1; url="+samplePath(p.SHA256))
		return s.show(v, http.StatusOK, "sample", p)
	}
	if p.Action == result.Review && p.Label == "" {
		if p.OpenedBy, err = s.Reviews.Claim(ctx, v.reviewer(), p.SHA256); err != nil {
			s.Log.Warn("a sample could not be claimed", "sha256", p.SHA256, "error", err)
		}
	}
	p.Guess = guess(p.Sample)
	p.MembersPager = v.pager(p.SHA256, "members", membersOnPage, p.MemberCount)
	if p.Choices, err = s.knownNames(ctx); err != nil {
		return err
	}
	if err := s.addOrigins(v, &p); err != nil {
		return err
	}
	if err := s.addEvidence(ctx, &p); err != nil {
		return err
	}
	if refused != "" {
		return s.show(v, http.StatusConflict, "sample", p)
	}
	return s.show(v, http.StatusOK, "sample", p)
}

func samplePath(sha256 string) string { return "/samples/" + sha256 }

// guess returns the verdict if one key may confirm it. A best guess that the model would not stand by is not one.
func guess(x *store.Sample) string {
	switch {
	case x.Named():
		return x.Family.Verdict
	case x.Family != nil && x.Family.Verdict == result.Benign && x.Action == result.Pass:
		return result.Benign
	}
	return ""
}

// knownNames returns the live model's families and the labels in use.
func (s *site) knownNames(ctx context.Context) ([]string, error) {
	live, err := s.Models.LiveModel(ctx)
	if err != nil {
		return nil, err
	}
	labels, err := s.Reviews.LabelNames(ctx)
	names := slices.DeleteFunc(slices.Concat(live.Classes, labels), func(name string) bool {
		return model.RoleByName(name) != model.Family || name == result.Unknown
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

// addOrigins adds the file's other hashes, and where it has been seen.
func (s *site) addOrigins(v *visit, p *samplePage) (err error) {
	ctx := v.r.Context()
	if p.Fingerprint, err = s.Samples.Fingerprint(ctx, p.SHA256); err != nil {
		return err
	}
	if p.Holders, err = s.Reviews.Holders(ctx, p.SHA256, holdersOnPage); err != nil {
		return err
	}
	p.Sightings, err = s.Samples.Sightings(ctx, p.SHA256, v.skipped("sightings"), sightingsOnPage)
	p.SightingsPager = v.pager(p.SHA256, "sightings", sightingsOnPage, p.Sightings.Total)
	return err
}

func (s *site) addEvidence(ctx context.Context, p *samplePage) (err error) {
	if p.Leader().Family != nil {
		if e, err := s.Explain(ctx, p.Sample, ""); err == nil {
			p.Explanation = &present.Shown{Explanation: e}
		} else {
			_, p.Unexplained = api.Problem(s.Log, err)
		}
	}
	p.Similar, err = s.Similar(ctx, p.Sample)
	return err
}

// skipped returns how many rows of a table the query asks to leave out.
func (v *visit) skipped(table string) int {
	n, _ := strconv.ParseUint(v.r.URL.Query().Get(table), 10, 30) // what is no number is 0
	return int(n)
}

// pager pages one table of a sample's page.
func (v *visit) pager(sha256, table string, rows, total int) (p pager) {
	link := func(skip int) string {
		return v.linkWith(samplePath(sha256), table, strconv.Itoa(skip)) + "#" + table
	}
	skipped := v.skipped(table)
	if skipped > 0 {
		p.Previous = link(max(min(skipped, total)-rows, 0))
	}
	if skipped+rows < total {
		p.Next = link(skipped + rows)
	}
	return p
}

func (s *site) download(v *visit) error {
	x, err := s.Samples.SampleOrMember(v.r.Context(), v.r.PathValue("sha256"))
	if err != nil {
		return err
	}
	send, err := s.Downloads.Start(v.r, v.Name, x)
	if err == nil {
		send(v.w)
	}
	return err
}
