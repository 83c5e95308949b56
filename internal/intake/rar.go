package intake

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/nwaples/rardecode/v2"
)

const rarMagic = "Rar!\x1a\x07"

// A rar is an archive while it is listed. The library takes one password for all members,
// so the archive is gone through once for each password, until every member has been read.
type rar struct {
	*archive
	layout rarLayout
	parts  []span // the volumes

	done       map[int]bool                 // by position: the members that were yielded
	locked     map[int]rardecode.FileHeader // those that no password has opened so far
	reachedEnd bool
}

func listRAR(a *archive) error {
	r := &rar{archive: a, parts: a.volumes, done: map[int]bool{}, locked: map[int]rardecode.FileHeader{}}
	if len(r.parts) < 2 || !hasAt(peek(a.data, r.parts[1].start, len(rarMagic)), 0, rarMagic) { // or it was cut up by another program
		r.parts = []span{{0, a.data.Size()}}
	}
	var tooMany error
	for _, part := range r.parts {
		tooMany = cmp.Or(tooMany, a.claimRARBlocks(part, &r.layout))
	}
	if err := r.reserveMemory(); err != nil {
		return err
	}
	_, err := a.findPassword(r.pass)
	if errors.Is(err, errPassword) && len(r.locked) > 0 {
		for _, position := range slices.Sorted(maps.Keys(r.locked)) {
			f := a.failed(errPassword)
			f.Size = max(r.locked[position].UnPackedSize, 0)
			if err := a.yieldMember(r.locked[position].Name, f); err != nil {
				return err
			}
		}
		if r.reachedEnd {
			err = nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, rardecode.ErrBadVolumeNumber) {
		return errVolumeMissing
	}
	return cmp.Or(err, tooMany)
}

func (r *rar) reserveMemory() error {
	layout := &r.layout
	if layout.locked {
		// The headers cannot be seen, so it gets most of what is left.
		layout.dictionary = min(maxDictionary, (maxMemory-r.budget.memory)*3/4)
	}
	if err := checkDictionary(layout.dictionary); err != nil {
		return err
	}
	memory := layout.dictionary + layout.outgrown
	if layout.mayUsePPMd {
		memory = rar4Dictionary + maxPPMdModel
	}
	r.holdsContainers = layout.locked || layout.mayUsePPMd
	return r.reserve(memory)
}

// pass yields the members that the password opens. It returns errPassword if others are left.
func (r *rar) pass(password string) error {
	if len(r.locked) > 0 {
		if err := r.reserve(r.reserved); err != nil { // which collects the dictionary of the last pass
			return err
		}
	}
	volumes := &rarVolumes{rar: r}
	limit := rardecode.MaxDictionarySize(max(r.layout.dictionary, rar4Dictionary))
	reader, err := rardecode.OpenReader("volume.rar", limit, rardecode.Password(password), rardecode.FileSystem(volumes))
	position, failed := 0, false
	for ; err == nil; position++ {
		var h *rardecode.FileHeader
		if h, err = reader.Next(); err != nil {
			break
		}
		if err := r.entry(position, h, reader); err != nil {
			return err
		}
		_, isLocked := r.locked[position]
		failed = failed || isLocked
	}
	switch {
	case errors.Is(err, io.EOF) && (position > 0 || !r.layout.locked):
		r.reachedEnd = true
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, rardecode.ErrBadVolumeNumber):
		return err
	case failed, r.layout.locked && position == 0: // in a solid archive, nothing behind a locked member can be read
		return errPassword
	default:
		return err
	}
	if err := volumes.claimRead(); err != nil {
		return err
	}
	if len(r.locked) > 0 {
		return errPassword
	}
	return nil
}

func (r *rar) entry(position int, h *rardecode.FileHeader, content io.Reader) error {
	isLink := h.LinkType != rardecode.LinkTypeNone && h.PackedSize == 0 // its size is that of its target
	switch {
	case r.done[position] && !r.layout.solid:
		return r.ctx.Err()
	case r.done[position]: // the library decompresses it to get past it
		return r.skip(max(h.UnPackedSize, 0))
	case h.IsDir || isLink:
		r.done[position] = true
		return cmp.Or(r.spendMember(), r.label([]byte(h.LinkTarget)))
	}
	read := &counter{Reader: content}
	var source io.Reader = read
	if h.Encrypted && !h.HeaderEncrypted {
		source = decrypted{read}
	}
	f := r.read(h.UnPackedSize, reading(source))
	if errors.Is(f.Err, errPassword) {
		r.locked[position] = *h
		if err := r.expect(uint64(len(r.locked))); err != nil || !r.layout.solid {
			return err
		}
	} else {
		delete(r.locked, position)
		r.done[position] = true
		if err := r.label([]byte(h.Name)); err != nil {
			f.Close()
			return err
		}
		if err := r.yieldMember(h.Name, f); err != nil {
			return err
		}
	}
	return r.skip(max(h.UnPackedSize-read.count, 0))
}

// rarVolumes gives the library the next volume, whatever name it asks for.
type rarVolumes struct {
	*rar
	opened []*counter
}

func (v *rarVolumes) Open(string) (fs.File, error) {
	if len(v.opened) == len(v.parts) {
		return nil, fs.ErrNotExist
	}
	part := v.parts[len(v.opened)]
	source := &counter{Reader: section(v.data, part.start, part.end)}
	if v.layout.locked {
		source.Reader = &exactReader{buffered: bufio.NewReader(source.Reader)}
	}
	v.opened = append(v.opened, source)
	return rarVolume{source}, nil
}

// claimRead claims what the library has read of an archive whose blocks cannot be walked.
func (v *rarVolumes) claimRead() error {
	if len(v.opened) < len(v.parts) {
		return errors.New("it ends before its last volume")
	}
	for i, source := range v.opened {
		if v.layout.locked {
			v.claim(v.parts[i].start, v.parts[i].start+source.count)
		}
	}
	return nil
}

type rarVolume struct{ io.Reader }

func (rarVolume) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }
func (rarVolume) Close() error               { return nil }

// exactReader gives one byte at a time after the signature, so that the library's buffer takes none past the archive's end.
type exactReader struct {
	buffered *bufio.Reader
	started  bool
}

func (e *exactReader) Read(p []byte) (int, error) {
	size := 1
	if !e.started {
		size, e.started = 32, true
	}
	return e.buffered.Read(p[:min(size, len(p))])
}
