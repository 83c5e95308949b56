package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/tokens"
)

// block returns made-up content with both grams and words. An eighth of it is text.
func block(name string, size int) []byte {
	data := kit.Bytes(name, size)
	for word := range slices.Chunk(kit.Bytes(name+" words", size/20), 5) {
		data = fmt.Appendf(data, " %x ", word)
	}
	return data
}

// sample returns a made-up file, half of which is its family's.
func sample(family string, i int) []byte {
	return slices.Concat(block(fmt.Sprint(family, " ", i), 3000), block(family, 3000))
}

func profileOf(data []byte) *Profile {
	collector := tokens.NewCollector(int64(len(data)))
	kit.Must(collector.Write(data))
	return NewProfile(sha256.Sum256(data), collector.Tokens())
}

// heapOf returns families of the given sizes, and each file's family.
func heapOf(sizes ...int) (profiles []*Profile, families []int) {
	for family, size := range sizes {
		for i := range size {
			profiles = append(profiles, profileOf(sample(fmt.Sprint("family ", family), i)))
			families = append(families, family)
		}
	}
	return profiles, families
}

func sizesOf(t *testing.T, profiles []*Profile) (sizes []int) {
	for _, part := range kit.Must(Partition(t.Context(), profiles)) {
		sizes = append(sizes, len(part.Members))
	}
	return sizes
}

func TestHeapsOfEveryShape(t *testing.T) {
	for name, sizes := range map[string][]int{
		"nothing":        nil,
		"one file":       {1},
		"two relatives":  {2},
		"two strangers":  {1, 1},
		"26 mixed files": {9, 5, 3, 2, 1, 1, 1, 1, 1, 1, 1},
		"one family":     {500},
		"no groups":      slices.Repeat([]int{1}, 300),
		"many pairs":     append([]int{200}, slices.Repeat([]int{2}, 100)...),
	} {
		profiles, families := heapOf(sizes...)
		var got []int
		for _, part := range kit.Must(Partition(t.Context(), profiles)) {
			got = append(got, len(part.Members))
			for _, m := range part.Members {
				if families[m.Index] != families[part.Members[0].Index] {
					t.Errorf("%s: a group mixes families", name)
				}
			}
		}
		want := slices.DeleteFunc(sizes, func(size int) bool { return size == 1 })
		if !slices.Equal(got, want) {
			t.Errorf("%s: groups of %v, want %v", name, got, want)
		}
	}
}

func TestExactCopiesGroupEvenWithNoTokens(t *testing.T) {
	zeros := profileOf(make([]byte, 100))
	profiles := []*Profile{zeros, profileOf(make([]byte, 200)), zeros}
	if got := sizesOf(t, profiles); !slices.Equal(got, []int{2}) {
		t.Errorf("groups of %v, want the two copies alone", got)
	}
}

func TestBuildsWithManyNearCopiesStillJoin(t *testing.T) {
	var profiles []*Profile
	for build := range 5 {
		for i := range 60 {
			profiles = append(profiles, profileOf(append(sample("family", build), block(fmt.Sprint(build, " ", i), 100)...)))
		}
	}
	if got := sizesOf(t, profiles); !slices.Equal(got, []int{300}) {
		t.Errorf("groups of %v, want one", got)
	}
}

func TestOneFileDoesNotChainTwoFamilies(t *testing.T) {
	profiles, _ := heapOf(20, 20)
	profiles = append(profiles, profileOf(slices.Concat(block("family 0", 3000), block("family 1", 3000))))
	if got := sizesOf(t, profiles); !slices.Equal(got, []int{21, 20}) {
		t.Errorf("groups of %v, want 21 and 20", got)
	}
}

func TestSharedBytesWithoutSharedWordsMakeNoGroup(t *testing.T) {
	var profiles []*Profile
	for i := range 30 {
		profiles = append(profiles, profileOf(append(block(fmt.Sprint(i), 6000), kit.Bytes("stub", 1500)...)))
	}
	if got := sizesOf(t, profiles); got != nil {
		t.Errorf("groups of %v, want none", got)
	}
}

func TestOrderDoesNotMatter(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		// Files made of a few blocks from a small stock have every degree of likeness, and many ties.
		var profiles []*Profile
		for _, blocks := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 25), 1, 6), 0, 30).Draw(t, "files") {
			var data []byte
			for _, b := range blocks {
				data = append(data, block(fmt.Sprint(b), 500)...)
			}
			profiles = append(profiles, profileOf(data))
		}
		describe := func(profiles []*Profile) (lines []string) {
			for i, part := range kit.Must(Partition(t.Context(), profiles)) {
				for _, m := range part.Members {
					lines = append(lines, fmt.Sprint(i, profiles[m.Index].digest, m.Similarity, part.Words))
				}
			}
			return lines
		}
		shuffled := rapid.Permutation(profiles).Draw(t, "order")
		if !reflect.DeepEqual(describe(profiles), describe(shuffled)) {
			t.Fatal("another order gives other groups")
		}
	})
}

func TestCentroidsGiveTheMeanOverAllPairs(t *testing.T) {
	profiles, _ := heapOf(7)
	sum := func(profiles []*Profile) *centroid {
		c := newCentroid(profiles[0])
		for _, p := range profiles[1:] {
			c = c.plus(newCentroid(p))
		}
		return c
	}
	want := 0.0
	for _, a := range profiles[:3] {
		for _, b := range profiles[3:] {
			for _, hash := range a.hashes[tokens.Grams] {
				if slices.Contains(b.hashes[tokens.Grams], hash) {
					want += 1.0 / profileSize
				}
			}
		}
	}
	got := sum(profiles[:3]).vectors[tokens.Grams].dot(&sum(profiles[3:]).vectors[tokens.Grams])
	if want == 0 || math.Abs(got-want) > 1e-4 {
		t.Errorf("the cosines sum to %v, want %v", got, want)
	}
}

func TestPartitionCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	profiles, _ := heapOf(3)
	if _, err := Partition(ctx, profiles); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkPartition(b *testing.B) {
	profiles, _ := heapOf(append(slices.Repeat([]int{20}, 400), 2000)...)
	for b.Loop() {
		kit.Must(Partition(b.Context(), profiles))
	}
}

// In a large heap, many of a file's own tokens turn up in one stranger by chance.
func TestChanceMatchesDoNotHideALargeFamily(t *testing.T) {
	const size, own, shared = 400, 30, 100
	var profiles []*Profile
	add := func(hashes []uint32) {
		digest := sha256.Sum256(fmt.Append(nil, len(profiles)))
		profiles = append(profiles, &Profile{digest: digest, hashes: [tokens.Kinds][]uint32{hashes, hashes}})
	}
	for i := range uint32(size) {
		var hashes []uint32
		for j := range uint32(own) {
			hashes = append(hashes, i*own+j)
			add([]uint32{i*own + j})
		}
		for j := range uint32(shared) {
			hashes = append(hashes, size*own+j)
		}
		add(hashes)
	}
	if got := sizesOf(t, profiles); !slices.Equal(got, []int{size}) {
		t.Errorf("groups of %v, want one of %d", got, size)
	}
}
