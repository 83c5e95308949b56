package jobs

import (
	"context"
	"sync"
	"time"

	"github.com/malkin-project/malkin/internal/model"
)

// models keeps classifiers ready, and knows which one is live.
type models struct {
	liveMu  sync.Mutex
	liveID  string
	checked time.Time

	mu   sync.Mutex
	open map[string]*openModel
}

type openModel struct {
	classifier func() (*model.Classifier, error)
	users      int
	used       time.Time
}

// liveID returns the live model, as it was at most a quarter of a second ago. That is how soon other processes follow a promotion.
func (s *Service) liveID(ctx context.Context) (string, error) {
	m := &s.models
	m.liveMu.Lock()
	defer m.liveMu.Unlock()
	if time.Since(m.checked) > time.Second/4 {
		live, err := s.Store.LiveModel(ctx)
		if err != nil {
			return "", err
		}
		m.liveID, m.checked = live.ID, time.Now()
	}
	return m.liveID, nil
}

func (s *Service) forgetLive() {
	s.models.liveMu.Lock()
	defer s.models.liveMu.Unlock()
	s.models.checked = time.Time{}
}

// Promote makes a model live, at once in this process.
func (s *Service) Promote(ctx context.Context, actor, id, replacing string) error {
	defer s.forgetLive()
	return s.Store.Promote(ctx, actor, id, replacing)
}

// RollBack returns to the model that was live before.
func (s *Service) RollBack(ctx context.Context, actor, target string) error {
	defer s.forgetLive()
	return s.Store.RollBack(ctx, actor, target)
}

func (s *Service) live(ctx context.Context) (c *model.Classifier, release func(), err error) {
	id, err := s.liveID(ctx)
	if err != nil {
		return nil, nil, err
	}
	return s.classifier(ctx, id)
}

// classifier lends out a model. Asking for one closes those that no one has used for a minute.
func (s *Service) classifier(ctx context.Context, id string) (c *model.Classifier, release func(), err error) {
	m := &s.models
	m.mu.Lock()
	for other, o := range m.open {
		if other != id && o.users == 0 && time.Since(o.used) > time.Minute {
			if c, err := o.classifier(); err == nil {
				c.Close()
			}
			delete(m.open, other)
		}
	}
	if m.open == nil {
		m.open = map[string]*openModel{}
	}
	if m.open[id] == nil {
		m.open[id] = &openModel{classifier: sync.OnceValues(func() (*model.Classifier, error) { return s.load(context.WithoutCancel(ctx), id) })}
	}
	o := m.open[id]
	o.users++
	m.mu.Unlock()
	release = func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if o.users, o.used = o.users-1, time.Now(); err != nil && m.open[id] == o {
			delete(m.open, id) // so that the next call tries again
		}
	}
	if c, err = o.classifier(); err != nil {
		release()
	}
	return c, release, err
}

func (s *Service) load(ctx context.Context, id string) (*model.Classifier, error) {
	data, closer, err := s.Store.OpenModel(ctx, id)
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	m, err := model.Read(data, data.Size())
	if err != nil {
		return nil, err
	}
	return m.Open(s.Settings.Device)
}
