package index

import (
	"encoding/binary"
	"errors"
	"math"
)

// An index is encoded as variable-length numbers, but for the samples' hashes:
//
//	the number of samples; for each, its SHA-256, its digest and its class
//	for each kind of token:
//		each sample's limit
//		the numbers of tokens and of holders
//		for each token, its hash less the last, its number of holders and its flags, and each holder less the last

// Encode returns the index as bytes. The same samples always give the same bytes.
func (ix *Index) Encode() []byte {
	size := 64 * len(ix.Samples) // about
	for _, t := range ix.tables {
		size += 3 * (len(t.hashes) + len(t.holders))
	}
	data := make([]byte, 0, size)
	put := func(n uint64) { data = binary.AppendUvarint(data, n) }
	put(uint64(len(ix.Samples)))
	for _, sample := range ix.Samples {
		data = append(data, sample.SHA256[:]...)
		data = binary.BigEndian.AppendUint64(data, sample.Digest)
		put(uint64(sample.Class))
	}
	for _, t := range ix.tables {
		for _, limit := range t.limits {
			put(uint64(limit))
		}
		put(uint64(len(t.hashes)))
		put(uint64(len(t.holders)))
		lastHash := uint32(0)
		for token, hash := range t.hashes {
			holders := t.holdersOf(token)
			put(uint64(hash - lastHash))
			put(uint64(len(holders))<<flagBits | uint64(t.flags[token]))
			lastHash = hash
			lastHolder := uint32(0)
			for _, holder := range holders {
				put(uint64(holder - lastHolder))
				lastHolder = holder
			}
		}
	}
	return data
}

var errDamaged = errors.New("its index of known samples is damaged")

// A decoder reads numbers until one is missing or out of range. After that it gives zeros.
type decoder struct {
	data   []byte
	failed bool
}

func (d *decoder) number(limit uint64) uint64 {
	n, length := binary.Uvarint(d.data)
	if length <= 0 || n > limit {
		return d.fail()
	}
	d.data = d.data[length:]
	return n
}

func (d *decoder) fail() uint64 {
	d.failed = true
	d.data = nil
	return 0
}

// count reads the length of a list whose items take at least some bytes each.
func (d *decoder) count(itemSize int) int { return int(d.number(uint64(len(d.data) / itemSize))) }

// next reads the step to the next of some ascending numbers, which must stay below end.
func (d *decoder) next(last uint32, first bool, end uint64) uint32 {
	step := d.number(math.MaxUint32)
	if step == 0 && !first || uint64(last)+step >= end {
		return uint32(d.fail())
	}
	return last + uint32(step)
}

// Decode reads an index whose samples lie in a number of classes.
func Decode(data []byte, classes int) (*Index, error) {
	const hashesSize = 32 + 8
	d := &decoder{data: data}
	ix := &Index{Samples: make([]Sample, d.count(hashesSize)), classes: classes}
	for i := range ix.Samples {
		if len(d.data) < hashesSize {
			return nil, errDamaged
		}
		sample := Sample{SHA256: [32]byte(d.data), Digest: binary.BigEndian.Uint64(d.data[32:])}
		d.data = d.data[hashesSize:]
		sample.Class = int(d.number(math.MaxInt32))
		if sample.Class >= classes || i > 0 && sample.Class < ix.Samples[i-1].Class {
			return nil, errDamaged
		}
		ix.Samples[i] = sample
	}
	for kind := range ix.tables {
		ix.tables[kind] = d.table(len(ix.Samples))
	}
	if d.failed || len(d.data) > 0 {
		return nil, errDamaged
	}
	ix.prepare()
	return ix, nil
}

func (d *decoder) table(samples int) *table {
	t := &table{limits: make([]uint32, samples)}
	for i := range t.limits {
		t.limits[i] = uint32(d.number(math.MaxUint32))
	}
	t.hashes = make([]uint32, d.count(3))
	t.flags = make([]uint8, len(t.hashes))
	t.starts = make([]uint32, len(t.hashes)+1)
	t.holders = make([]uint32, d.count(1))
	hash, filled := uint32(0), 0
	for token := 0; token < len(t.hashes) && !d.failed; token++ {
		hash = d.next(hash, token == 0, 1<<32)
		header := d.number(math.MaxInt64)
		count := int(header >> flagBits)
		if count < 1 || count > len(t.holders)-filled {
			d.fail()
			break
		}
		holder := uint32(0)
		for i := range count {
			holder = d.next(holder, i == 0, uint64(samples))
			t.holders[filled+i] = holder
		}
		filled += count
		t.hashes[token] = hash
		t.flags[token] = uint8(header % (1 << flagBits))
		t.starts[token+1] = uint32(filled)
	}
	if filled != len(t.holders) {
		d.fail()
	}
	t.directory = newDirectory(t.hashes)
	return t
}
