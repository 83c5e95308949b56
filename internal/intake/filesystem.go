package intake

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/malkin-project/malkin/internal/intake/volume"
)

// A fileSystem is the [volume.Visitor] that makes members of a disc's or a disk's files.
type fileSystem struct {
	*archive
	// base is the offset of the volume, and prefix comes before the names of its files.
	base   int64
	prefix string

	// tree counts from 1 the trees of folders, of which a disc may have several over the same files.
	tree int
	// trees holds the tree that last had each content.
	trees  map[[sha256.Size]byte]int
	steps  int
	stored int64 // the bytes that files have been read from
}

const (
	// stepsPerMember is how many folder entries and extents there may be for each member that is allowed.
	stepsPerMember = 10
	// Files may share extents until they add up to maxSharing times the image, and freeSharing bytes.
	maxSharing  = 4
	freeSharing = 16 << 20
)

func (a *archive) newFileSystem() *fileSystem {
	return &fileSystem{archive: a, tree: 1, trees: map[[sha256.Size]byte]int{}}
}

func (fs *fileSystem) Structure(start, end int64) { fs.claim(fs.base+start, fs.base+end) }

func (fs *fileSystem) Field(name string, start, end int64) error {
	fs.Structure(start, end)
	return fs.field(fs.prefix+name, section(fs.data, fs.base+start, fs.base+end))
}

func (fs *fileSystem) File(name string, content volume.Extents) error {
	stored := fs.stored
	for _, extent := range content {
		if extent.Start != volume.Hole {
			stored += min(extent.Size, fs.file.Size)
		}
	}
	overlapping := stored > maxSharing*fs.file.Size+freeSharing
	encoded, _ := binary.Append(nil, le, content) // extents have a fixed size
	key := sha256.Sum256(encoded)
	if tree := fs.trees[key]; tree != 0 && (tree != fs.tree || overlapping) {
		return nil // these bytes have been scanned
	}
	if overlapping {
		return tooLarge("its files share their bytes many times over, as in a bomb; the remaining members were skipped")
	}
	fs.trees[key] = fs.tree
	fs.stored = stored
	for _, extent := range content {
		if extent.Start != volume.Hole {
			fs.Structure(extent.Start, extent.Start+extent.Size)
		}
	}
	return fs.member(fs.prefix+name, content.Size(), reading(content.Reader(from(fs.data, fs.base))))
}

func (fs *fileSystem) Damaged(name string, cause error) error {
	if fs.mustStop(cause) {
		return cause
	}
	return fs.yieldMember(fs.prefix+name, fs.failed(cause))
}

func (fs *fileSystem) Step() error {
	const minSteps = 100_000 // so that a low --max-members still lets the first members be reached
	fs.steps++
	if limit := max(stepsPerMember*fs.Limits.Members, minSteps); fs.steps > limit {
		return tooLarge("it has more than %d folder entries and extents, and the rest were skipped; raise --max-members", limit)
	}
	return fs.ctx.Err()
}
