package intake

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/bodgit/sevenzip"
)

const (
	sevenZipStart     = 32
	maxSevenZipHeader = 64 << 20
)

func listSevenZip(a *archive) error {
	var start [sevenZipStart]byte
	if _, err := a.data.ReadAt(start[:], 0); err != nil {
		return err
	}
	offset, size := binary.LittleEndian.Uint64(start[12:]), binary.LittleEndian.Uint64(start[20:])
	if end := uint64(a.data.Size() - sevenZipStart); offset > end || size > min(end-offset, maxSevenZipHeader) {
		return errors.New("its header lies past its end")
	} else if size == 0 {
		return nil
	}
	stored := make([]byte, size)
	if _, err := a.data.ReadAt(stored, sevenZipStart+int64(offset)); err != nil {
		return err
	} else if crc32.ChecksumIEEE(stored) != binary.LittleEndian.Uint32(start[28:]) {
		return errors.New("its header fails its checksum")
	}

	var r *sevenzip.Reader
	_, err := a.findPassword(func(password string) error {
		header, err := a.unpackHeader(stored, password)
		if err != nil {
			return err
		}
		facts, err := checkHeader(header, a.expect)
		if err != nil {
			return err
		}
		if r, err = a.openWithHeader(header, password); err != nil {
			return err
		}
		first := slices.IndexFunc(r.File, func(f *sevenzip.File) bool { return f.UncompressedSize > 0 })
		if !facts.encrypted || first < 0 {
			return nil
		}
		member, err := openSevenZipMember(r.File[first])
		if err != nil {
			return errPassword
		}
		defer member.Close()
		if err := probe(member); err != nil {
			return err
		}
		// Deriving a key from a short password overwrites the reader's copy of the IV. A fresh reader finds the key cached.
		r, err = a.openWithHeader(header, password)
		return err
	})
	locked := errors.Is(err, errPassword) && r != nil // the names can be read, but not the members
	if err != nil && !locked {
		return err
	}
	for i, f := range r.File {
		if f.FileInfo().IsDir() {
			continue
		}
		size, before := int64(min(f.UncompressedSize, math.MaxInt64)), a.budget.bytes
		err := a.member(f.Name, size, func() (io.Reader, error) {
			if locked {
				return nil, errPassword
			}
			return openSevenZipMember(f)
		})
		// In a solid archive, the next member lies behind this one whether or not it was read.
		if err == nil && !locked && a.budget.bytes == before && i+1 < len(r.File) && r.File[i+1].Stream == f.Stream {
			err = a.skip(size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func openSevenZipMember(f *sevenzip.File) (io.ReadCloser, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{&checked{Reader: r, left: int64(f.UncompressedSize), want: f.CRC32, hasCRC: f.CRC32 != 0}, r}, nil
}

// unpackHeader returns the plain header of an archive whose header may be compressed or encrypted.
// The library would unpack and trust it in one step, so it is shown the packed header as a member instead.
func (a *archive) unpackHeader(stored []byte, password string) ([]byte, error) {
	if stored[0] != idEncodedHeader {
		return stored, nil
	}
	asMember := slices.Concat([]byte{idHeader, idMainStreams}, stored[1:], []byte{idFiles, 1, idEnd, idEnd})
	facts, err := checkHeader(asMember, a.expect)
	if err != nil {
		return nil, err
	}
	r, err := a.openWithHeader(asMember, password)
	if err != nil {
		return nil, err
	}
	if r.File[0].UncompressedSize > maxSevenZipHeader {
		return nil, tooLarge("its header claims more than %s", bytesText(maxSevenZipHeader))
	}
	var header []byte
	member, err := openSevenZipMember(r.File[0])
	if err == nil {
		defer member.Close()
		header, err = io.ReadAll(member)
	}
	if facts.encrypted && (err != nil || len(header) < 2 || header[0] != idHeader || header[1] > idFiles) {
		return nil, errPassword
	}
	return header, err
}

// openWithHeader opens the archive as if header were its own.
func (a *archive) openWithHeader(header []byte, password string) (*sevenzip.Reader, error) {
	le := binary.LittleEndian
	body := a.data.Size() - sevenZipStart
	pointer := le.AppendUint32(le.AppendUint64(le.AppendUint64(nil, uint64(body)), uint64(len(header))), crc32.ChecksumIEEE(header))
	start := append(le.AppendUint32([]byte("7z\xbc\xaf\x27\x1c\x00\x04"), crc32.ChecksumIEEE(pointer)), pointer...)
	joined := Join(Literal(start), io.NewSectionReader(a.data, sevenZipStart, body), Literal(header))
	return sevenzip.NewReaderWithPassword(joined, joined.Size(), password)
}
