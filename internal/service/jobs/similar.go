package jobs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/malkin-project/malkin/internal/hunt/cluster"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/internal/tokens"
)

const (
	// similarSamples is how many stored samples are listed, and similarCandidates how many each of the store's searches offers.
	similarSamples    = 5
	similarCandidates = 300
)

// Similar returns the stored samples and the training samples that are most like a sample, the nearest first.
func (s *Service) Similar(ctx context.Context, x *store.Sample) ([]store.Neighbour, error) {
	if x.Result == nil || x.Leader().Family == nil {
		return []store.Neighbour{}, nil
	}
	similar, err := s.similarStored(ctx, x)
	if err != nil {
		return nil, err
	}
	if len(similar) == 0 { // it shares no token with any, or was analysed before profiles were kept
		if similar, err = s.Store.SimilarByPosition(ctx, x); err != nil {
			return nil, err
		}
	}
	for _, known := range x.Leader().Family.Nearest {
		listed := slices.ContainsFunc(similar, func(n store.Neighbour) bool { return n.SHA256 == known.SHA256 })
		if listed && known.SHA256 != "" || known.SHA256 == x.Leader().SHA256 {
			continue
		}
		n := store.Neighbour{SHA256: known.SHA256, Name: cmp.Or(known.SHA256, known.Views), Verdict: known.Label, Label: known.Label, Training: true}
		stored, err := s.Store.SampleOrMember(ctx, known.SHA256)
		if err == nil { // which may be a lesson, with another label by now
			n.Name, n.Label, n.Training = stored.Name, stored.Label, false
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		n.Distance = 1 - known.Similarity
		similar = append(similar, n)
	}
	slices.SortStableFunc(similar, nearerFirst)
	return similar, nil
}

func nearerFirst(a, b store.Neighbour) int { return cmp.Compare(a.Distance, b.Distance) }

func (s *Service) similarStored(ctx context.Context, x *store.Sample) (similar []store.Neighbour, err error) {
	own, err := s.profileOf(ctx, x)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	candidates, err := s.Store.Candidates(ctx, own.Keys(), similarCandidates)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{x.SHA256: true}
	for _, other := range candidates {
		if seen[other.SHA256] {
			continue
		}
		seen[other.SHA256] = true
		profile, err := decodeProfile(other)
		if err != nil {
			return nil, err
		}
		if similarity := own.Similarity(profile); similarity > 0 {
			similar = append(similar, store.Neighbour{SHA256: other.SHA256, Name: other.Name, Verdict: other.Verdict, Label: other.Label, Distance: 1 - similarity})
		}
	}
	slices.SortStableFunc(similar, nearerFirst)
	return similar[:min(len(similar), similarSamples)], nil
}

// profileOf returns a sample's stored profile. For a member, which has none, it reads the file.
func (s *Service) profileOf(ctx context.Context, x *store.Sample) (profile *cluster.Profile, err error) {
	stored, err := s.Store.ProfileOf(ctx, x.SHA256)
	if err == nil {
		return decodeProfile(stored)
	}
	if !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	err = s.withStoredFile(ctx, new(*x), func(f *intake.File) error {
		collector := tokens.NewCollector(f.Size)
		_, err := io.Copy(collector, f.Reader(ctx))
		profile = cluster.NewProfile(binaryHash(x.SHA256), collector.Tokens())
		return err
	})
	return profile, err
}
