package index

import (
	"cmp"
	"slices"

	"github.com/malkin-project/malkin/internal/tokens"
)

// Change says how to make one index from another.
type Change struct {
	// Classes is the new number of classes.
	Classes int
	// Keep returns an old sample's new class, or -1 to drop it. If nil, all stay as they are.
	Keep func(Sample) int
	// Add replaces any old samples with the same content.
	Add []Entry
	// Budget is the most tokens to keep. If 0, it is [DefaultBudget], but the classes that gain no sample
	// are thinned only if others do, and the index would otherwise be a twentieth above that.
	Budget int
}

// A member is a sample of the index that is being made.
// If it has no Tokens, they stay in the old index's tables, and are merged from there.
type member struct {
	Entry
	// old is its position in the old index, or -1.
	old  int
	size int
	// whole holds its tokens from before they were thinned, if they were.
	whole *tokens.Tokens
}

// Changed returns a new index. It sorts only the tokens that are added or thinned.
func (ix *Index) Changed(c Change) *Index {
	members := ix.members(c)
	if c.Budget > 0 {
		ix.thin(members, c.Budget, false)
	} else if len(c.Add) > 0 {
		ix.thin(members, DefaultBudget, true)
	}
	changed := &Index{Samples: make([]Sample, len(members)), classes: c.Classes}
	for i, m := range members {
		changed.Samples[i] = m.Sample
	}
	eachKind(func(kind tokens.Kind) {
		t := invert(members, kind)
		t.flagCommonplace(kind)
		t = ix.tables[kind].merge(t, members)
		t.directory = newDirectory(t.hashes)
		for _, m := range members {
			if m.whole != nil && c.Classes > 1 {
				t.flagShared(m.whole[kind].Hashes, m.Class, changed.Samples)
			}
		}
		changed.tables[kind] = t
	})
	changed.prepare()
	return changed
}

// members returns the samples that a change leaves, in their new order.
func (ix *Index) members(c Change) []member {
	members := make([]member, 0, len(c.Add)+len(ix.Samples))
	replaced := identify(nil)
	for i, entry := range distinct(c.Add) {
		replaced.add(entry.Sample, i)
		m := member{Entry: entry, old: -1}
		for _, sketch := range entry.Tokens {
			m.size += len(sketch.Hashes)
		}
		members = append(members, m)
	}
	for i, sample := range ix.Samples {
		if c.Keep != nil {
			sample.Class = c.Keep(sample)
		}
		if sample.Class < 0 || replaced.find(sample) >= 0 {
			continue
		}
		m := member{Entry: Entry{Sample: sample}, old: i}
		for _, t := range ix.tables {
			m.size += int(t.samples[i].count)
		}
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b member) int {
		if order := cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Digest, b.Digest)); order != 0 {
			return order
		}
		return slices.Compare(a.SHA256[:], b.SHA256[:])
	})
	return members
}

// merge returns a table with the tokens of fresh, and those of the members that left theirs in t.
func (t *table) merge(fresh *table, members []member) *table {
	if len(t.limits) == 0 {
		return fresh
	}
	const gone = ^uint32(0)
	renumbered := slices.Repeat([]uint32{gone}, len(t.limits))
	holders := len(fresh.holders)
	for i, m := range members {
		if m.Tokens == nil {
			renumbered[m.old] = uint32(i)
			fresh.limits[i] = t.limits[m.old]
			holders += int(t.samples[m.old].count)
		}
	}
	most := min(len(t.hashes)+len(fresh.hashes), holders)
	merged := &table{
		hashes:  make([]uint32, 0, most),
		starts:  make([]uint32, 1, most+1),
		flags:   make([]uint8, 0, most),
		holders: make([]uint32, 0, holders),
		limits:  fresh.limits,
	}
	for i, j := 0, 0; i < len(t.hashes) || j < len(fresh.hashes); {
		inOld := j == len(fresh.hashes) || i < len(t.hashes) && t.hashes[i] <= fresh.hashes[j]
		inFresh := i == len(t.hashes) || j < len(fresh.hashes) && fresh.hashes[j] <= t.hashes[i]
		start := len(merged.holders)
		var hash uint32
		var flags uint8
		if inOld {
			hash, flags = t.hashes[i], t.flags[i]
			for _, holder := range t.holdersOf(i) {
				if renumbered[holder] != gone {
					merged.holders = append(merged.holders, renumbered[holder])
				}
			}
			i++
		}
		if inFresh {
			hash, flags = fresh.hashes[j], flags|fresh.flags[j]
			merged.holders = append(merged.holders, fresh.holdersOf(j)...)
			j++
		}
		if len(merged.holders) == start {
			continue
		}
		if added := merged.holders[start:]; !slices.IsSorted(added) {
			slices.Sort(added)
		}
		merged.hashes = append(merged.hashes, hash)
		merged.flags = append(merged.flags, flags)
		merged.starts = append(merged.starts, uint32(len(merged.holders)))
	}
	return merged
}
