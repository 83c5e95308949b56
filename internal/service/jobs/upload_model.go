package jobs

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service/store"
)

// AddUploadedModel stores a model's file, which then waits to be promoted.
func (s *Service) AddUploadedModel(ctx context.Context, actor string, content io.Reader) (id string, err error) {
	data, err := io.ReadAll(content)
	if err != nil {
		return "", err
	}
	m, err := model.Read(bytes.NewReader(data), int64(len(data)))
	if err == nil {
		var c *model.Classifier
		if c, err = m.Open(s.Settings.Device); err == nil { // one that cannot run must never go live
			c.Close()
		}
	}
	if err != nil {
		return "", fmt.Errorf("%w model: %w", store.ErrInvalid, err)
	}
	err = s.Store.AddModel(ctx, actor, m, store.Waiting, "Uploaded by "+actor+".")
	return m.ID(), err
}
