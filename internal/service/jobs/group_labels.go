package jobs

import (
	"context"
	"errors"
	"fmt"

	"github.com/malkin-project/malkin/internal/service/store"
)

// GroupChange says what came of changing the labels of several files.
type GroupChange struct {
	Changed []string `json:"changed"`
	// Refused are the files whose label someone had changed meanwhile. They keep it.
	Refused []RefusedFile `json:"refused"`
}

// RefusedFile is a file with the label that it keeps, if any.
type RefusedFile struct {
	SHA256     string `json:"sha256"`
	Name       string `json:"name"`
	Label      string `json:"label,omitempty"`
	LabelledBy string `json:"labelled_by,omitempty"`
}

// LabelGroup labels those of some files that have no label. Sending the same request again changes nothing.
func (s *Service) LabelGroup(ctx context.Context, actor, label string, hashes []string) (GroupChange, error) {
	return s.changeGroup(ctx, hashes, func(ctx context.Context, sha256 string) error {
		return s.Store.LabelIfUnlabelled(ctx, actor, sha256, label)
	})
}

// UndoGroupLabel takes a label back from those of some files that still have it.
func (s *Service) UndoGroupLabel(ctx context.Context, actor, label string, hashes []string) (GroupChange, error) {
	label, err := store.CleanLabel(label)
	if err != nil {
		return GroupChange{}, err
	}
	return s.changeGroup(ctx, hashes, func(ctx context.Context, sha256 string) error {
		return s.Store.UndoLabel(ctx, actor, sha256, label)
	})
}

func (s *Service) changeGroup(ctx context.Context, hashes []string, change func(context.Context, string) error) (GroupChange, error) {
	done := GroupChange{Changed: []string{}, Refused: []RefusedFile{}}
	files, err := s.chosenFiles(ctx, hashes)
	if err != nil {
		return done, err
	}
	ctx = context.WithoutCancel(ctx) // a client that hangs up must not leave half of a group changed
	for _, x := range files {
		err := change(ctx, x.SHA256)
		if err == nil {
			done.Changed = append(done.Changed, x.SHA256)
			continue
		}
		if !errors.Is(err, store.ErrStaleLabel) {
			return done, err
		}
		now, err := s.Store.SampleOrMember(ctx, x.SHA256)
		if err != nil {
			return done, err
		}
		done.Refused = append(done.Refused, RefusedFile{SHA256: now.SHA256, Name: now.Name, Label: now.Label, LabelledBy: now.LabelledBy})
	}
	return done, nil
}

// chosenFiles looks up the files that an analyst chose, each once.
func (s *Service) chosenFiles(ctx context.Context, hashes []string) (files []*store.Sample, err error) {
	if len(hashes) == 0 || len(hashes) > recentUnknowns {
		return nil, fmt.Errorf("%w: choose from 1 to %d files", store.ErrInvalid, recentUnknowns)
	}
	seen := map[string]bool{}
	for _, sha256 := range hashes {
		x, err := s.Store.SampleOrMember(ctx, sha256)
		if err != nil {
			return nil, fmt.Errorf("%w (%.64s)", err, sha256)
		}
		if !seen[x.SHA256] {
			seen[x.SHA256] = true
			files = append(files, x)
		}
	}
	return files, nil
}
