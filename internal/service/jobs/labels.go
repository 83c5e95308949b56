package jobs

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"path/filepath"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// exportLabels writes the labelled samples as inert views beside a table of
// their labels, and reports whether anything was labelled after the last retraining.
func (s *Service) exportLabels(ctx context.Context, m *model.Model, table string) (news bool, err error) {
	rows := [][]string{{"path", "label"}}
	for q := (store.Query{Labelled: true, Limit: 500}); ; {
		page, err := s.Store.Search(ctx, q)
		if err != nil {
			return false, err
		}
		for _, x := range page.Samples {
			// A label on an archive of several files does not say which one it means.
			if x.Label == result.Unknown || x.Result == nil || x.Leader().Status != result.OK || x.Leaves > 1 {
				continue
			}
			err := s.withLead(ctx, &x, func(f *intake.File) error {
				v, err := view.Read(f.Reader(ctx), f.Size, m.Width, nil)
				if err != nil {
					return err
				}
				return dataset.EncodeViews(v).Write(filepath.Dir(table), x.SHA256)
			})
			if err == nil {
				rows = append(rows, []string{view.Plot.FileName(x.SHA256), x.Label})
			} else if !errors.Is(err, store.ErrNotFound) {
				return false, err
			}
		}
		if q.Cursor = page.Next; q.Cursor == "" {
			break
		}
	}
	labelled, err := s.Store.Audit(ctx, store.AuditQuery{Event: "label", Limit: 1})
	if err != nil {
		return false, err
	}
	added, err := s.Store.Audit(ctx, store.AuditQuery{Event: "model-add", Limit: 1})
	if err != nil {
		return false, err
	}
	news = len(rows) > 1 && (len(added) == 0 || labelled[0].At.After(added[0].At))
	return news, durable.Write(table, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(rows) })
}
