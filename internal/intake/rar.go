package intake

import (
	"bufio"
	"errors"
	"io"

	"github.com/nwaples/rardecode/v2"
)

const rarMagic = "Rar!\x1a\x07"

func listRAR(a *archive) error {
	layout, err := a.claimRARBlocks()
	if err != nil {
		return err
	}
	if layout.locked {
		// The headers cannot be seen, so it gets most of what is left, and the archives inside it the rest.
		layout.dictionary = min(maxDictionary, (maxMemory-a.budget.memory)*3/4)
	}
	if err := checkDictionary(layout.dictionary); err != nil {
		return err
	}
	if err := a.reserve(layout.dictionary + layout.outgrown); err != nil {
		return err
	}
	limit := rardecode.MaxDictionarySize(max(layout.dictionary, rar4Dictionary))
	password, err := a.rarPassword(limit)
	if err != nil {
		return err
	}

	source := &counter{Reader: from(a.data, 0)}
	if layout.locked {
		source.Reader = &exactReader{buffered: bufio.NewReader(source.Reader)}
	}
	r, err := rardecode.NewReader(source, limit, rardecode.Password(password))
	for err == nil {
		var h *rardecode.FileHeader
		h, err = r.Next()
		if err == nil && !h.IsDir {
			err = a.streamed(h.Name, h.UnPackedSize, r)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if layout.locked {
		a.claim(0, source.count)
	}
	return nil
}

// rarPassword returns the password that opens the first member, or any if that needs none.
func (a *archive) rarPassword(limit rardecode.Option) (string, error) {
	first := func(options ...rardecode.Option) (r *rardecode.Reader, h *rardecode.FileHeader, err error) {
		r, err = rardecode.NewReader(from(a.data, 0), append(options, limit)...)
		for err == nil && (h == nil || h.IsDir) {
			h, err = r.Next()
		}
		return r, h, err
	}
	_, h, err := first()
	locked := errors.Is(err, rardecode.ErrArchiveEncrypted) || errors.Is(err, rardecode.ErrArchivedFileEncrypted)
	if !locked && (err != nil || !h.Encrypted) {
		return a.Passwords[0], nil
	}
	return a.findPassword(func(password string) error {
		if err := a.reserve(a.reserved); err != nil { // which collects the dictionary of the last try
			return err
		}
		r, _, err := first(rardecode.Password(password))
		if err != nil {
			return errPassword
		}
		return probe(r)
	})
}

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
