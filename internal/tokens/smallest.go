package tokens

import (
	"math"
	"math/bits"
	"slices"
)

// smallest keeps the smallest distinct hashes of a stream, in constant time for each on average.
type smallest struct {
	keep  int
	limit uint32 // no larger hash is among the smallest
	// hasZero stands for hash 0, which recent cannot tell from an empty place.
	hasZero bool
	// hashes holds all the others up to limit, in no order and with a few repeats.
	hashes []uint32
	// recent holds the last hash seen for each of its places, and so stops most repeats.
	recent []uint32

	spare   []uint32 // for sort
	buckets []uint64 // for lowerLimit
}

func (s *smallest) reset(keep int) {
	s.keep = keep
	s.limit = math.MaxUint32
	s.hasZero = false
	s.hashes = s.hashes[:0]
	s.recent = zeroed(s.recent, 4<<bits.Len(uint(keep-1)))
}

// zeroed returns n zeros, in the memory of old if that is enough.
func zeroed[T any](old []T, n int) []T {
	return append(old[:0], make([]T, n)...)
}

// add takes hashes from 1 to the limit.
func (s *smallest) add(hashes []uint32) {
	n := len(s.hashes)
	kept := slices.Grow(s.hashes, len(hashes))[:n+len(hashes)]
	recent := s.recent
	for _, hash := range hashes {
		// The hashes are small, so they are spread again.
		place := &recent[uint64(hash*0x85EBCA6B)*uint64(len(recent))>>32]
		kept[n] = hash
		n += count(*place != hash)
		*place = hash
	}
	s.hashes = kept[:n]
	if n < 3*s.keep {
		return
	}
	s.lowerLimit()
	if len(s.hashes) > 2*s.keep { // many repeats, or hashes that lie close together
		s.sortAndCut()
	}
}

// count compiles to no branch, which would be mispredicted about half of the time.
func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// lowerLimit drops most of the hashes that are too large, without sorting them.
// It puts them in buckets by size: keep buckets that are not empty hold at least keep distinct hashes.
func (s *smallest) lowerLimit() {
	shift := uint(max(0, bits.Len32(s.limit)-bits.Len(uint(16*s.keep)))) % 32
	buckets := zeroed(s.buckets, int(s.limit>>shift/64)+1)
	s.buckets = buckets
	for _, hash := range s.hashes {
		bucket := hash >> shift
		buckets[bucket/64] |= 1 << (bucket % 64)
	}
	filled := 0
	for i, group := range buckets {
		filled += bits.OnesCount64(group)
		if filled >= s.keep {
			s.limit = uint32(min(uint64(s.limit), uint64(i+1)*64<<shift-1))
			break
		}
	}
	n, hashes, limit := 0, s.hashes, s.limit
	for _, hash := range hashes {
		hashes[n] = hash
		n += count(hash <= limit)
	}
	s.hashes = hashes[:n]
}

// sortAndCut leaves just the smallest hashes, ascending and distinct.
func (s *smallest) sortAndCut() {
	s.spare = slices.Grow(s.spare[:0], len(s.hashes))[:len(s.hashes)]
	s.hashes, s.spare = radixSort(s.hashes, s.spare, s.limit)
	s.hashes = slices.Compact(s.hashes)
	if len(s.hashes) >= s.keep {
		s.hashes = s.hashes[:s.keep]
		s.limit = s.hashes[s.keep-1]
	}
}

// radixSort sorts numbers up to limit, several times faster than slices.Sort. It may swap the two slices, which are of one length.
func radixSort(numbers, spare []uint32, limit uint32) (sorted, other []uint32) {
	const digitBits, digits = 9, 1 << 9
	for shift := uint(0); shift < 32 && limit>>shift != 0; shift += digitBits {
		var places [digits]uint32
		for _, x := range numbers {
			places[x>>shift%digits]++
		}
		total := uint32(0)
		for digit, n := range &places {
			places[digit] = total
			total += n
		}
		for _, x := range numbers {
			place := &places[x>>shift%digits]
			spare[*place] = x
			*place++
		}
		numbers, spare = spare, numbers
	}
	return numbers, spare
}

// sketch ends the stream, and returns its smallest hashes in memory of their own.
func (s *smallest) sketch() Sketch {
	if s.hasZero {
		s.hashes = append(s.hashes, 0)
	}
	if len(s.hashes) > s.keep {
		s.lowerLimit()
	}
	s.sortAndCut()
	return Sketch{Hashes: s.hashes, Limit: s.limit}.cut(s.keep)
}
