package index

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/internal/view"
)

// holding returns the tokens of a made-up file that holds 100 words of each of some topics, and no grams.
func holding(topics ...string) *tokens.Tokens {
	var hashes []uint32
	for _, topic := range topics {
		name := sha256.Sum256([]byte(topic))
		start := binary.BigEndian.Uint64(name[:])
		for i := range uint64(100) {
			hashes = append(hashes, uint32(view.Mix(start+i)))
		}
	}
	slices.Sort(hashes)
	return &tokens.Tokens{
		tokens.Grams: {Limit: math.MaxUint32},
		tokens.Words: {Hashes: slices.Compact(hashes), Limit: math.MaxUint32},
	}
}

func entry(class int, topics ...string) Entry {
	name := sha256.Sum256(fmt.Append(nil, topics))
	return Entry{Sample{SHA256: name, Digest: binary.BigEndian.Uint64(name[:]), Class: class}, holding(topics...)}
}

// threeFamilies share a runtime, and the first two a library too.
func threeFamilies() *Index {
	var entries []Entry
	for i := range 6 {
		own := fmt.Sprint("build ", i)
		entries = append(entries,
			entry(0, "runtime", "library", "alpha", "alpha "+own),
			entry(1, "runtime", "library", "beta", "beta "+own),
			entry(2, "runtime", "gamma", "gamma "+own))
	}
	return New(3).Changed(Change{Classes: 3, Add: entries})
}

func evidence(m *Match) (all []float64) {
	for _, class := range m.Classes {
		all = append(all, class.Evidence)
	}
	return all
}

func TestOnlyAFamilysOwnTokensAreEvidence(t *testing.T) {
	ix := threeFamilies()
	match := func(topics ...string) *Match { return ix.Match(Query{Tokens: holding(topics...), Neighbours: 2}) }
	kit.Close(t, "a later build", evidence(match("runtime", "library", "alpha", "new")), []float64{0.97, 0, 0}, 0.01)
	kit.Close(t, "a stranger", evidence(match("runtime", "library", "new")), []float64{0, 0, 0}, 0)
	kit.Close(t, "padded", evidence(match("gamma", "a", "b", "c", "d", "e")), []float64{0, 0, 0.97}, 0.01)

	nearest := match("runtime", "gamma", "gamma build 3").Nearest
	if ix.Samples[nearest[0].Sample] != entry(2, "runtime", "gamma", "gamma build 3").Sample {
		t.Errorf("the nearest is %+v", ix.Samples[nearest[0].Sample])
	}
	// The runtime's words weigh a third, squared, and the others 1.
	kit.Close(t, "similarities", []float64{nearest[0].Similarity, nearest[1].Similarity}, []float64{1, (1 + 1.0/9) / (2 + 1.0/9)}, 1e-5)
}

func TestLeavingAClassOutIsAsIfItWereNeverThere(t *testing.T) {
	ix := threeFamilies()
	without := ix.Changed(Change{Classes: 3, Keep: func(s Sample) int { return []int{-1, 1, 2}[s.Class] }})
	stranger := holding("runtime", "library", "alpha", "alpha build 0")
	got := ix.Match(Query{Tokens: stranger, LeaveOut: new(0)})
	want := without.Match(Query{Tokens: stranger})
	kit.Close(t, "evidence", evidence(got), evidence(want), 1e-5)
	kit.Close(t, "the library, which is now beta's alone", evidence(got), []float64{0, 0.49, 0}, 0.01)
	kit.Close(t, "similarity", []float64{got.Classes[1].Similarity}, []float64{want.Classes[1].Similarity}, 1e-5)
}

func TestAThinnedIndexKeepsWhatIsSharedAndWhatIsNot(t *testing.T) {
	entries := []Entry{entry(0, "library", "alpha")}
	for i := range 400 {
		entries = append(entries, entry(1, "library", "beta", fmt.Sprint("a", i), fmt.Sprint("b", i), fmt.Sprint("c", i)))
	}
	thinned := New(2).Changed(Change{Classes: 2, Add: entries, Budget: 30_000})
	if kept := len(thinned.tables[tokens.Words].holders); kept > 30_000 {
		t.Errorf("%d tokens were kept", kept)
	}
	for name, ix := range map[string]*Index{"thinned": thinned, "and rebuilt": thinned.Changed(Change{Classes: 2})} {
		kit.Close(t, name+", the library", evidence(ix.Match(Query{Tokens: holding("library")})), []float64{0, 0}, 0)
		kit.Close(t, name+", the small family", evidence(ix.Match(Query{Tokens: holding("alpha")})), []float64{0.97, 0}, 0.01)
		kit.Close(t, name+", the large one", evidence(ix.Match(Query{Tokens: holding("beta")})), []float64{0, 0.9}, 0.1)
	}
}

func TestAChangedIndexIsAsIfBuiltAfresh(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		topics := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 0, 3)
		var old, added, left []Entry
		classes := map[Sample]int{}
		for i := range 10 {
			e := entry(rapid.IntRange(0, 2).Draw(t, "class"), append(topics.Draw(t, "topics"), fmt.Sprint(i))...)
			if rapid.Bool().Draw(t, "added") {
				added = append(added, e)
				continue
			}
			old = append(old, e)
			classes[e.Sample] = rapid.IntRange(-1, 2).Draw(t, "new class")
			if e.Class = classes[e.Sample]; e.Class >= 0 {
				left = append(left, e)
			}
		}
		change := Change{Classes: 3, Add: added, Keep: func(s Sample) int { return classes[s] }}
		changed := New(3).Changed(Change{Classes: 3, Add: old}).Changed(change)
		if afresh := New(3).Changed(Change{Classes: 3, Add: append(left, added...)}); !slices.Equal(changed.Encode(), afresh.Encode()) {
			t.Error("the indexes differ")
		}
	})
}

func TestALessonThinsOtherClassesOnlyPastTheSlack(t *testing.T) {
	var entries []Entry
	for i := range 100 {
		entries = append(entries, entry(0, "alpha", fmt.Sprint(i)))
	}
	const budget = 100 * 200
	full := New(2).Changed(Change{Classes: 2, Add: entries, Budget: budget})
	for lessons, wantThinned := range map[int]bool{2: false, 20: true} {
		change := Change{Classes: 2}
		for i := range lessons {
			change.Add = append(change.Add, entry(1, "beta", fmt.Sprint("lesson ", i)))
		}
		members := full.members(change)
		full.thin(members, budget, true)
		if thinned := members[0].whole != nil; thinned != wantThinned {
			t.Errorf("after %d lessons, the other class was thinned: %v", lessons, thinned)
		}
	}
}

func TestSamplesAreFoundByTheirContent(t *testing.T) {
	file, views := entry(0, "file"), entry(1, "views")
	views.SHA256 = [32]byte{}
	tied, other := entry(0, "tied"), entry(1, "tied")
	ix := New(2).Changed(Change{Classes: 2, Add: []Entry{file, views, tied, other, file}})
	stranger := sha256.Sum256(nil)
	for i, c := range []struct {
		sample Sample
		want   int
	}{
		{Sample{SHA256: file.SHA256}, 0},
		{Sample{Digest: file.Digest}, 0},
		{Sample{SHA256: stranger, Digest: file.Digest}, -1}, // another file, with the same views
		{Sample{SHA256: stranger, Digest: views.Digest}, 1},
		{tied.Sample, -1},
	} {
		if got := ix.Find(c.sample); got != c.want {
			t.Errorf("case %d: found %d, want %d", i, got, c.want)
		}
	}
}

func TestAnIndexIsTheSameHoweverItWasBuilt(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		topics := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 0, 3)
		entries := make([]Entry, rapid.IntRange(0, 8).Draw(t, "samples"))
		for i := range entries {
			entries[i] = entry(rapid.IntRange(0, 2).Draw(t, "class"), append(topics.Draw(t, "topics"), fmt.Sprint(i))...)
		}
		atOnce := New(3).Changed(Change{Classes: 3, Add: entries}).Encode()
		stepwise := New(3)
		for _, e := range rapid.Permutation(entries).Draw(t, "order") {
			stepwise = kit.Must(Decode(stepwise.Encode(), 3)).Changed(Change{Classes: 3, Add: []Entry{e}})
		}
		if !bytes.Equal(stepwise.Encode(), atOnce) {
			t.Error("the two differ")
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(New(2).Changed(Change{Classes: 2, Add: []Entry{entry(0, "a"), entry(1, "a", "b")}}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		ix, err := Decode(data, 2)
		if err != nil {
			return
		}
		for _, class := range ix.Changed(Change{Classes: 2}).Match(Query{Tokens: holding("a"), Neighbours: 1}).Classes {
			if !(class.Evidence >= 0 && class.Evidence <= 1 && class.Similarity >= 0 && class.Similarity <= 1.001) {
				t.Errorf("%+v", class)
			}
		}
	})
}
