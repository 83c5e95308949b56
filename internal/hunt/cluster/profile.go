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
