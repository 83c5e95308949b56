package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service/store"
)

// addModel stores a model's file as it is, since encoding it again could change the model's identity.
// It returns that identity with ErrConflict too.
func (s *Service) addModel(ctx context.Context, actor string, file []byte, state string, report ...string) (id string, err error) {
	m, err := s.checkModel(file)
	if err != nil {
		return "", fmt.Errorf("%w model: %w", store.ErrInvalid, err)
	}
	record := store.Model{ID: m.ID(), State: state, Classes: m.ClassNames(), Report: report}
	return m.ID(), s.Store.AddModel(ctx, actor, record, file)
}

// checkModel decodes a model, and refuses one that could not classify files here.
func (s *Service) checkModel(file []byte) (*model.Model, error) {
	m, err := model.Read(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	if err := m.CheckFiles(); err != nil {
		return nil, err
	}
	c, err := m.Open(s.Settings.Device)
	if err != nil {
		return nil, err
	}
	c.Close()
	return m, nil
}

// AddUploadedModel stores a model's file, which then waits to be promoted.
func (s *Service) AddUploadedModel(ctx context.Context, actor string, content io.Reader) (id string, err error) {
	file, err := io.ReadAll(content)
	if err != nil {
		return "", err
	}
	return s.addModel(ctx, actor, file, store.Waiting, "Uploaded by "+actor+".")
}

// Install gives the service its model at the start. A file that the operator names goes live
// the first time only, so that a restart undoes no promotion. The fallback is for a service that has none.
func (s *Service) Install(ctx context.Context, named []byte, fallback func() []byte) error {
	_, err := s.Store.LiveModel(ctx)
	noneLive := errors.Is(err, store.ErrNotFound)
	if err != nil && !noneLive {
		return err
	}
	if named == nil && noneLive {
		named = fallback()
	}
	if named != nil {
		if err := s.installFile(ctx, named, noneLive); err != nil {
			return err
		}
	}
	c, _, release, err := s.openLive(ctx)
	if err != nil {
		return err
	}
	defer release()
	s.Log.Info("the live model", "model", c.ID(), "quarantines", c.Quarantine != nil)
	return nil
}

func (s *Service) installFile(ctx context.Context, file []byte, noneLive bool) error {
	id, err := s.addModel(ctx, "operator", file, store.Waiting, "Given when the service started.")
	known := errors.Is(err, store.ErrConflict)
	if err != nil && !known {
		return err
	}
	if known && !noneLive {
		return nil
	}
	err = s.Promote(ctx, "operator", id, "")
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	if err != nil && noneLive { // of servers that start together, all but one fail to promote
		if _, liveErr := s.Store.LiveModel(ctx); liveErr == nil {
			return nil
		}
	}
	return err
}
