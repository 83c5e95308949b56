package jobs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/malkin-project/malkin/internal/hunt/cluster"
	"github.com/malkin-project/malkin/internal/service/store"
)

// recentUnknowns is how many of the review queue's latest unknown samples are grouped, and scored again after a lesson.
const recentUnknowns = 2000

// Groups is the review queue's unknown samples, by likeness.
type Groups struct {
	Groups []Group `json:"groups" doc:"The largest first"`
	// Samples counts those that were compared, loners included.
	Samples int  `json:"samples"`
	More    bool `json:"more" doc:"Older unknown samples wait, and were not compared"`
}

// Group is two or more similar files.
type Group struct {
	Files []GroupFile `json:"files" doc:"The most typical first"`
}

// GroupFile is a sample in a group or, for an archive, the member that speaks for it.
type GroupFile struct {
	SHA256     string    `json:"sha256" doc:"The hash to label"`
	Sample     string    `json:"sample" doc:"The sample that is or holds the file"`
	Name       string    `json:"name" doc:"The sample's"`
	Size       int64     `json:"size" doc:"The sample's"`
	Received   time.Time `json:"received"`
	Similarity float64   `json:"similarity" doc:"To the group's first file, from 0 to 1"`
}

// Groups sorts the latest unknown samples into groups.
func (s *Service) Groups(ctx context.Context) (Groups, error) {
	unknowns, err := s.Store.Unknowns(ctx, recentUnknowns+1)
	if err != nil {
		return Groups{}, err
	}
	all := Groups{Groups: []Group{}, Samples: min(len(unknowns), recentUnknowns), More: len(unknowns) > recentUnknowns}
	var files []store.Profiled
	var profiles []*cluster.Profile
	seen := map[string]bool{}
	for _, x := range unknowns[:all.Samples] {
		if seen[x.File] {
			continue
		}
		seen[x.File] = true
		profile, err := decodeProfile(x)
		if err != nil {
			return Groups{}, err
		}
		files = append(files, x)
		profiles = append(profiles, profile)
	}
	parts, err := cluster.Partition(ctx, profiles)
	for _, part := range parts {
		var group Group
		for _, member := range part.Members {
			x := files[member.Index]
			file := GroupFile{SHA256: x.File, Sample: x.SHA256, Name: x.Name, Size: x.Size, Received: x.Received, Similarity: member.Similarity}
			group.Files = append(group.Files, file)
		}
		all.Groups = append(all.Groups, group)
	}
	return all, err
}

func decodeProfile(x store.Profiled) (*cluster.Profile, error) {
	return cluster.DecodeProfile(binaryHash(x.File), x.Data)
}

// Group returns the group that a file is in.
func (s *Service) Group(ctx context.Context, sha256 string) (Group, error) {
	all, err := s.Groups(ctx)
	if err != nil {
		return Group{}, err
	}
	for _, group := range all.Groups {
		if slices.ContainsFunc(group.Files, func(f GroupFile) bool { return f.SHA256 == sha256 }) {
			return group, nil
		}
	}
	return Group{}, fmt.Errorf("%w: that file is in no group now; it may have been labelled or named meanwhile", store.ErrNotFound)
}
