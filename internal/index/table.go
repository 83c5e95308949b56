package index

import (
	"github.com/malkin-project/malkin/internal/commonplace"
	"github.com/malkin-project/malkin/internal/tokens"
)

// A table lists, for each token of one kind, the samples that hold it.
type table struct {
	// By token, in ascending order of hashes:
	hashes  []uint32
	starts  []uint32 // into holders; there is one more than there are tokens
	flags   []uint8
	classes []uint8 // how many hold it, up to 255

	holders   []uint32
	directory directory

	// By sample:
	limits  []uint32 // of its sketch
	samples []sampleTotals

	// reach holds each class's highest limits.
	reach [][persistentFrom]uint32
}

// The reasons why a token that one class holds is no evidence for it.
const (
	commonplaceFlag = 1 << iota
	// sharedFlag marks a token that was thinned out of another class.
	sharedFlag
	flagBits = iota
)

func (t *table) holdersOf(token int) []uint32 { return t.holders[t.starts[token]:t.starts[token+1]] }

// invert makes the table of one kind of the tokens that some members have with them.
func invert(members []member, kind tokens.Kind) *table {
	t := &table{limits: make([]uint32, len(members))}
	total := 0
	for _, m := range members {
		if m.Tokens != nil {
			total += len(m.Tokens[kind].Hashes)
		}
	}
	pairs := make([]uint64, 0, total) // a hash, and then its holder
	for holder, m := range members {
		if m.Tokens == nil {
			continue
		}
		t.limits[holder] = m.Tokens[kind].Limit
		for _, hash := range m.Tokens[kind].Hashes {
			pairs = append(pairs, uint64(hash)<<32|uint64(holder))
		}
	}
	t.holders = make([]uint32, total)
	for i, pair := range sortByHash(pairs) {
		hash := uint32(pair >> 32)
		if i == 0 || hash != t.hashes[len(t.hashes)-1] {
			t.hashes = append(t.hashes, hash)
			t.starts = append(t.starts, uint32(i))
		}
		t.holders[i] = uint32(pair)
	}
	t.starts = append(t.starts, uint32(total))
	t.flags = make([]uint8, len(t.hashes))
	return t
}

// sortByHash is a stable radix sort on the upper half of each pair, several times faster than a comparison sort.
func sortByHash(pairs []uint64) []uint64 {
	const digitBits = 11
	const digits = 1 << digitBits
	spare := make([]uint64, len(pairs))
	for shift := 32; shift < 64; shift += digitBits {
		var next [digits + 1]int
		for _, pair := range pairs {
			next[pair>>shift%digits+1]++
		}
		for digit := range digits {
			next[digit+1] += next[digit]
		}
		for _, pair := range pairs {
			digit := pair >> shift % digits
			spare[next[digit]] = pair
			next[digit]++
		}
		pairs, spare = spare, pairs
	}
	return pairs
}

func (t *table) flagCommonplace(kind tokens.Kind) {
	for token, hash := range t.hashes {
		if commonplace.Has(kind, hash) {
			t.flags[token] |= commonplaceFlag
		}
	}
}

// flagShared marks the tokens that a sample of a class had before it was thinned, and that now seem to be another class's alone.
func (t *table) flagShared(hashes []uint32, class int, samples []Sample) {
	for _, token := range t.findAll(nil, hashes) {
		holders := t.holdersOf(token)
		owner := samples[holders[0]].Class
		if owner != class && owner == samples[holders[len(holders)-1]].Class {
			t.flags[token] |= sharedFlag
		}
	}
}
