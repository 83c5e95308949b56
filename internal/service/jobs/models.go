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
	live    version
	checked time.Time

	mu   sync.Mutex
	open map[version]*openModel
}

// A version is a model with the lessons of some revision, or with none at revision 0.
type version struct {
	model    string
	revision int64
}

type openModel struct {
	classifier func() (*model.Classifier, error)
	users      int
	used       time.Time
}

// liveVersion returns what is live, as it was at most a quarter of a second ago. That is how soon other processes follow a change.
func (s *Service) liveVersion(ctx context.Context) (version, error) {
	m := &s.models
	m.liveMu.Lock()
	defer m.liveMu.Unlock()
	if time.Since(m.checked) > time.Second/4 {
		live, err := s.Store.LiveModel(ctx)
		if err != nil {
			return version{}, err
		}
		learning, err := s.Store.Learning(ctx)
		if err != nil {
			return version{}, err
		}
		m.live = version{live.ID, learning.Revision}
		m.checked = time.Now()
	}
	return m.live, nil
}

func (s *Service) liveID(ctx context.Context) (string, error) {
	live, err := s.liveVersion(ctx)
	return live.model, err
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

// classifier lends out a model, with the lessons if it is the live one.
func (s *Service) classifier(ctx context.Context, id string) (c *model.Classifier, release func(), err error) {
	live, err := s.liveVersion(ctx)
	if err != nil {
		return nil, nil, err
	}
	if live.model == id {
		return s.open(ctx, live)
	}
	return s.open(ctx, version{model: id})
}

// openLive lends out what is live, and says which version that is.
func (s *Service) openLive(ctx context.Context) (c *model.Classifier, live version, release func(), err error) {
	live, err = s.liveVersion(ctx)
	if err != nil {
		return nil, version{}, nil, err
	}
	c, release, err = s.open(ctx, live)
	return c, live, release, err
}

// open lends out a version. Asking for one closes those with older lessons, and those that no one has used for a minute.
func (s *Service) open(ctx context.Context, id version) (c *model.Classifier, release func(), err error) {
	m := &s.models
	m.mu.Lock()
	for other, o := range m.open {
		outdated := other.revision > 0 && other.revision < id.revision
		if other != id && o.users == 0 && (outdated || time.Since(o.used) > time.Minute) {
			if c, err := o.classifier(); err == nil {
				c.Close()
			}
			delete(m.open, other)
		}
	}
	if m.open == nil {
		m.open = map[version]*openModel{}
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
		o.users--
		o.used = time.Now()
		if err != nil && m.open[id] == o {
			delete(m.open, id) // so that the next call tries again
		}
	}
	if c, err = o.classifier(); err != nil {
		release()
	}
	return c, release, err
}

func (s *Service) load(ctx context.Context, v version) (*model.Classifier, error) {
	m, err := s.readModel(ctx, v.model)
	if err == nil && v.revision > 0 {
		m, err = s.withLessons(ctx, m)
	}
	if err != nil {
		return nil, err
	}
	return m.Open(s.Settings.Device)
}

func (s *Service) readModel(ctx context.Context, id string) (*model.Model, error) {
	data, closer, err := s.Store.OpenModel(ctx, id)
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	return model.Read(data, data.Size())
}
