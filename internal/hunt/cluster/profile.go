// Package cluster sorts unlabelled files into likely families.
//
// [Partition] is a pure function of the files' tokens. [Job.Run] reads the files for it.
package cluster

import (
	"crypto/sha256"
	"slices"

	"github.com/malkin-project/malkin/internal/commonplace"
	"github.com/malkin-project/malkin/internal/tokens"
)

// profileSize is how many tokens of each kind stand for a file.
const profileSize = 256

// Profile is what grouping needs to know of a file. It takes about 2 KB at most.
type Profile struct {
	digest [sha256.Size]byte
	// hashes holds, in ascending order, the smallest hashes that are not common in harmless programs.
	hashes [tokens.Kinds][]uint32
}

// NewProfile returns the profile of a file with the given SHA-256 and tokens.
func NewProfile(digest [sha256.Size]byte, t *tokens.Tokens) *Profile {
	p := &Profile{digest: digest}
	for kind := range tokens.Kind(tokens.Kinds) {
		kept := make([]uint32, 0, profileSize)
		for _, hash := range t[kind].Hashes {
			if len(kept) == profileSize {
				break
			}
			if !commonplace.Has(kind, hash) {
				kept = append(kept, hash)
			}
		}
		p.hashes[kind] = slices.Clone(kept)
	}
	return p
}

// Encode returns the profile without its digest, in the form of a tokens file.
func (p *Profile) Encode() []byte {
	var t tokens.Tokens
	for kind, hashes := range p.hashes {
		t[kind].Hashes = hashes
	}
	return t.Encode()
}

// DecodeProfile reads what [Profile.Encode] wrote.
func DecodeProfile(digest [sha256.Size]byte, data []byte) (*Profile, error) {
	t, err := tokens.Decode(data)
	if err != nil {
		return nil, err
	}
	p := &Profile{digest: digest}
	for kind, sketch := range t {
		p.hashes[kind] = sketch.Hashes
	}
	return p, nil
}

// Similarity is how alike two files are, from 0 to 1, by the measure that groups them.
func (p *Profile) Similarity(other *Profile) float64 {
	return newCentroid(p).similarity(newCentroid(other))
}

// Keys returns the smallest even and the smallest odd hash of each kind, or -1 where there is none.
// Two files share a key about as often as they share a token, so keys find similar files among many.
func (p *Profile) Keys() (keys [2 * tokens.Kinds]int64) {
	for i := range keys {
		keys[i] = -1
		hashes := p.hashes[i/2]
		if at := slices.IndexFunc(hashes, func(hash uint32) bool { return int(hash%2) == i%2 }); at >= 0 {
			keys[i] = int64(hashes[at])
		}
	}
	return keys
}
