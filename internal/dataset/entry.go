package dataset

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/malkin-project/malkin/internal/tlsh"
	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/internal/view"
)

// An entry of the cache holds what one file gave, in three sections: a header, the images, and the hashes of the tokens.
// Each ends in its own CRC-32, so that it can be read without the others.

// A summary is all that loading a set needs to know of a file's views.
type summary struct {
	Digest uint64
	Width  int32
	SHA256 [32]byte
	TLSH   tlsh.Digest
	Packed bool
	// HasTLSH is set if that hash was computed, even if the file turned out to have none.
	HasTokens, HasTLSH bool
}

// entryHeader is the start of the first section. The sketches of the plot and of the pairs follow it.
type entryHeader struct {
	Summary        summary
	ImageSizes     [3]uint32
	Counts, Limits [tokens.Kinds]uint32
}

// sketchedKinds are the images that have a sketch.
var sketchedKinds = [2]view.Kind{view.Plot, view.Pairs}

const sketchBytes = 4 * view.SketchSize

var (
	headerBytes     = binary.Size(entryHeader{})
	headerSection   = headerBytes + len(sketchedKinds)*sketchBytes
	errDamagedEntry = errors.New("an entry is damaged")
)

// encodeEntry completes a summary from the views, and returns the entry of both.
func encodeEntry(v *view.Views, s summary) []byte {
	s.Digest = cmp.Or(v.Digest(), binary.BigEndian.Uint64(v.SHA256[:]))
	s.Width = int32(v.Width)
	s.SHA256 = v.SHA256
	s.HasTokens = v.Tokens != nil
	h := entryHeader{Summary: s}
	var images, hashes []byte
	for kind, image := range v.Images() {
		h.ImageSizes[kind] = uint32(len(*image))
		images = append(images, *image...)
	}
	if s.HasTokens {
		for kind, sketch := range v.Tokens {
			h.Counts[kind] = uint32(len(sketch.Hashes))
			h.Limits[kind] = sketch.Limit
			hashes = appendFixed(hashes, sketch.Hashes)
		}
	}
	header := appendFixed(nil, &h)
	for _, kind := range sketchedKinds {
		sketch := make([]float32, view.SketchSize)
		if image := *v.Images()[kind]; image != nil {
			sketch = view.Sketch(image)
		}
		header = appendFixed(header, sketch)
	}
	entry := make([]byte, 0, len(header)+len(images)+len(hashes)+3*crc32.Size)
	for _, section := range [][]byte{header, images, hashes} {
		entry = append(entry, section...)
		entry = binary.LittleEndian.AppendUint32(entry, crc32.ChecksumIEEE(section))
	}
	return entry
}

func appendFixed(data []byte, value any) []byte {
	data, _ = binary.Append(data, binary.LittleEndian, value) // it fails only on a type with no fixed size
	return data
}

// An entryReader reads the sections of one entry.
type entryReader struct {
	entryHeader
	data       io.ReaderAt
	sketchData []byte
}

func openEntry(data io.ReaderAt) (*entryReader, error) {
	r := &entryReader{data: data}
	header, err := r.section(0, headerSection)
	if err != nil {
		return nil, err
	}
	r.sketchData = header[headerBytes:]
	_, err = binary.Decode(header, binary.LittleEndian, &r.entryHeader)
	return r, err
}

func (r *entryReader) section(offset, size int) ([]byte, error) {
	data := make([]byte, size+crc32.Size)
	if n, err := r.data.ReadAt(data, int64(offset)); n < len(data) {
		return nil, err
	}
	if crc32.ChecksumIEEE(data[:size]) != binary.LittleEndian.Uint32(data[size:]) {
		return nil, errDamagedEntry
	}
	return data[:size], nil
}

func (r *entryReader) imagesSection() (offset, size int) {
	for _, n := range r.ImageSizes {
		size += int(n)
	}
	return headerSection + crc32.Size, size
}

// sketches returns those of the plot and of the pairs, or nil for an image that the entry lacks.
func (r *entryReader) sketches() (sketches [2][]float32, err error) {
	for i, kind := range sketchedKinds {
		if r.ImageSizes[kind] == 0 {
			continue
		}
		sketches[i] = make([]float32, view.SketchSize)
		if _, err := binary.Decode(r.sketchData[i*sketchBytes:], binary.LittleEndian, sketches[i]); err != nil {
			return sketches, err
		}
	}
	return sketches, nil
}

// addImages gives v the images that the entry has.
func (r *entryReader) addImages(v *view.Views) error {
	data, err := r.section(r.imagesSection())
	if err != nil {
		return err
	}
	for kind, size := range r.ImageSizes {
		if size > 0 {
			*v.Images()[kind] = data[:size:size]
			data = data[size:]
		}
	}
	if r.ImageSizes[view.Plot] > 0 {
		v.Width = view.RowWidth(r.Summary.Width)
		v.SHA256 = r.Summary.SHA256
	}
	return nil
}

// addTokens gives v the entry's tokens, if it has any.
func (r *entryReader) addTokens(v *view.Views) error {
	if !r.Summary.HasTokens {
		return nil
	}
	offset, size := r.imagesSection()
	data, err := r.section(offset+size+crc32.Size, 4*int(r.Counts[tokens.Grams]+r.Counts[tokens.Words]))
	if err != nil {
		return err
	}
	v.Tokens = new(tokens.Tokens)
	for kind, count := range r.Counts {
		sketch := &v.Tokens[kind]
		sketch.Limit = r.Limits[kind]
		if count == 0 {
			continue
		}
		sketch.Hashes = make([]uint32, count)
		n, err := binary.Decode(data, binary.LittleEndian, sketch.Hashes)
		if err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}
