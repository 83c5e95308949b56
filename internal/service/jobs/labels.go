package jobs

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// unteachable is why nothing can be learnt from a label.
type unteachable string

func (u unteachable) Error() string { return string(u) }

var errQueued = errors.New("the sample is queued")

// withStoredFile calls use with the file that speaks for a sample, or for a member of one.
func (s *Service) withStoredFile(ctx context.Context, x *store.Sample, use func(*intake.File) error) (err error) {
	if x.Result == nil {
		return errQueued
	}
	if x.Blob == "" {
		if x.Blob, err = s.Store.BlobHolding(ctx, x.SHA256); err != nil {
			return err
		}
	}
	return s.withLead(ctx, x, use)
}

// labelledViews reads the file that a label means.
func (s *Service) labelledViews(ctx context.Context, m *model.Model, l store.Lesson) (v *view.Views, err error) {
	x, err := s.Store.SampleOrMember(ctx, l.SHA256)
	switch {
	case err != nil:
	case x.Result == nil:
		return nil, errQueued
	case l.Label != result.Benign && model.RoleByName(l.Label) != model.Family:
		return nil, unteachable("the label counts as a family here, and as harmless in a model; use benign")
	case x.Leaves > 1:
		return nil, unteachable("a label on an archive of several files does not say which one it means")
	case x.Leader().Status != result.OK || x.Leader().Family == nil:
		return nil, unteachable("the file could not be classified")
	default:
		err = s.withStoredFile(ctx, x, func(f *intake.File) (err error) {
			v, err = view.Read(f.Reader(ctx), f.Size, m.Width, nil)
			return err
		})
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil, unteachable("the file's bytes are no longer stored")
	}
	return v, err
}

// exportLabels writes the labelled files as inert views beside a table of their labels. It returns their digests by label.
func (s *Service) exportLabels(ctx context.Context, m *model.Model, table string) (digests map[string][]uint64, err error) {
	labels, err := s.Store.StandingLabels(ctx)
	if err != nil {
		return nil, err
	}
	digests = map[string][]uint64{}
	rows := [][]string{{"path", "label"}}
	for _, l := range labels {
		v, err := s.labelledViews(ctx, m, l)
		if _, skip := errors.AsType[unteachable](err); skip || errors.Is(err, errQueued) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := dataset.EncodeViews(v).Write(filepath.Dir(table), l.SHA256); err != nil {
			return nil, err
		}
		rows = append(rows, []string{view.Plot.FileName(l.SHA256), l.Label})
		class := strings.ToLower(l.Label)
		digests[class] = append(digests[class], v.Digest())
	}
	return digests, durable.Write(table, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(rows) })
}
