// Package malkin tells which malware family a file belongs to, how sure it is,
// and why, without running the file.
//
// Build with GOEXPERIMENT=simd; without it the networks run several times slower.
package malkin

import (
	"fmt"
	"io"

	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/starter"
)

// Model is a trained model. It is safe for concurrent use.
type Model struct {
	classifier *model.Classifier
}

// Open loads a model file.
func Open(path string) (*Model, error) { return open(model.Load(path)) }

// OpenReader loads a model from the bytes of its file, which it has done with when it returns.
func OpenReader(data io.ReaderAt, size int64) (*Model, error) {
	m, err := model.Read(data, size)
	if err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	return open(m, nil)
}

// Starter loads the built-in model. It knows seven old backdoor families and
// nothing else, so it names one of them or says unknown, and never says benign.
func Starter() (*Model, error) { return open(starter.Load()) }

func open(m *model.Model, err error) (*Model, error) {
	if err != nil {
		return nil, err
	}
	c, err := m.Open(engine.Auto)
	if err != nil {
		return nil, err
	}
	return &Model{c}, nil
}

// Close frees the model's memory.
func (m *Model) Close() { m.classifier.Close() }

// ID returns the model's name and the start of its digest, as results give them.
func (m *Model) ID() string { return m.classifier.ID() }

// Classes returns the names of the model's classes.
func (m *Model) Classes() []string { return m.classifier.ClassNames() }
