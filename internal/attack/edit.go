package attack

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/view"
)

// Place is where an edit adds bytes.
type Place string

// The edits.
const (
	Append Place = "append" // at the end
	Insert Place = "insert" // at up to four random offsets
	Shift  Place = "shift"  // at the front
	Pad    Place = "pad"    // zeros at the end
)

// Places lists the edits.
var Places = []Place{Append, Insert, Shift, Pad}

// Edit adds bytes to a file, as a view of it that exists only in memory.
type Edit struct {
	Place Place
	// Rate is the added bytes as a share of the file's size.
	Rate float64
	// Filler gives the added bytes, and is read round and round. If nil, they are random.
	Filler []byte
}

// Apply returns the edited file.
func (e Edit) Apply(file *io.SectionReader, rng *rand.Rand) *io.SectionReader {
	size := file.Size()
	cuts := []int64{size}
	switch e.Place {
	case Shift:
		cuts[0] = 0
	case Insert:
		cuts = make([]int64, 1+rng.IntN(4))
		for i := range cuts {
			cuts[i] = rng.Int64N(size)
		}
		slices.Sort(cuts)
	case Pad:
		e.Filler = []byte{0}
	}
	added := int64(e.Rate*float64(size)) / int64(len(cuts))
	var parts []*io.SectionReader
	var from int64
	for _, cut := range cuts {
		parts = append(parts, io.NewSectionReader(file, from, cut-from), io.NewSectionReader(endless{e.Filler}, rng.Int64N(1<<40), added))
		from = cut
	}
	return intake.Join(append(parts, io.NewSectionReader(file, from, size-from))...)
}

// Draw returns the views of a file on disk as they would be after the edit.
func (e Edit) Draw(path string, width view.RowWidth, rng *rand.Rand) (*view.Views, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	} else if info.Size() == 0 {
		return nil, fmt.Errorf("%s: %w", path, view.ErrShrunk)
	}
	edited := e.Apply(io.NewSectionReader(f, 0, info.Size()), rng)
	return view.Read(edited, edited.Size(), width, nil)
}

// endless repeats its bytes for ever or, if it has none, is noise.
type endless struct{ cycle []byte }

func (e endless) ReadAt(p []byte, offset int64) (int, error) {
	for i := range p {
		if at := uint64(offset) + uint64(i); len(e.cycle) == 0 {
			p[i] = byte(view.Mix(at))
		} else {
			p[i] = e.cycle[at%uint64(len(e.cycle))]
		}
	}
	return len(p), nil
}
