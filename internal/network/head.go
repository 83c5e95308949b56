package network

import (
	"encoding/binary"

	"github.com/malkin-project/malkin/internal/view"
)

// The head view reaches triview as three groups of on-or-off features.
const (
	alignedBytes = 384  // the PE header and its first three sections, bit by bit
	wordBuckets  = 4096 // each 16-bit word, hashed with its position
	gramBuckets  = 4096 // each run of four bytes, hashed wherever it stands

	// HeadFeatures is the width of Input.Head.
	HeadFeatures = 8*alignedBytes + wordBuckets + gramBuckets
)

// encodeHead fills features from a head view.
//
// A PE header starts wherever its DOS stub ends, so positions count from
// there: one field then always drives the same weights. The hashed words let
// an exact value matter, which a sum over its bits cannot.
func encodeHead(features []float32, head []byte) {
	const on = 0.25 // about 1,500 features are on, and the layer's output should start near unit size
	clear(features)
	aligned := head
	if at := binary.LittleEndian.Uint32(head[0x3c:]); string(head[:2]) == "MZ" && at < view.HeadSize-24 {
		aligned = head[at:]
	}
	bits, words, grams := features[:8*alignedBytes], features[8*alignedBytes:][:wordBuckets], features[HeadFeatures-gramBuckets:]
	for i, b := range aligned[:min(len(aligned), alignedBytes)] {
		for j := range 8 {
			bits[8*i+j] = on / 2 * float32(b>>j&1)
		}
	}
	for i := 0; i+2 <= min(len(aligned), 512); i += 2 {
		words[view.Mix(uint64(i)<<16|uint64(binary.LittleEndian.Uint16(aligned[i:])))%wordBuckets] = 2 * on
	}
	for i := 0; i+4 <= len(head); i++ {
		grams[view.Mix(uint64(binary.LittleEndian.Uint32(head[i:])))%gramBuckets] = on
	}
}
