package intake

import (
	"archive/tar"
	"bufio"
	"compress/bzip2"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/nwaples/rardecode/v2"
)

// maxDictionary bounds what a decompressor may allocate on a header's word. It is 7-Zip's largest preset.
const maxDictionary = 256 << 20

const tarMagicAt, tarMagic = 257, "ustar"

type decompressor func(io.Reader) (io.Reader, error)

func openGzip(r io.Reader) (io.Reader, error)  { return gzip.NewReader(r) }
func openBzip2(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }
func openXZ(r io.Reader) (io.Reader, error)    { return xz.NewReader(r, maxDictionary) }
func openZstd(r io.Reader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxDictionary))
}

// listCompressed lists a format that holds one stream: a file, or a tar whose members count as its own.
func listCompressed(open decompressor) func(*archive) error {
	return func(a *archive) error {
		raw, err := open(bufio.NewReaderSize(a.data, blockSize))
		if err != nil {
			return err
		}
		r := bufio.NewReader(raw)
		start, err := r.Peek(tarMagicAt + len(tarMagic))
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if hasAt(start, tarMagicAt, tarMagic) {
			return a.tar(r)
		}
		name := baseName(a.file.Name)
		return a.member(strings.TrimSuffix(name, path.Ext(name)), -1, reading(r))
	}
}

func (a *archive) tar(r io.Reader) error {
	for entries := tar.NewReader(r); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if h.FileInfo().Mode().IsRegular() && h.Typeflag != tar.TypeLink && h.Typeflag != tar.TypeXGlobalHeader {
			err = a.streamed(h.Name, h.Size, entries)
		} else {
			err = a.skip(512 + max(h.Size, 0))
		}
		if err != nil {
			return err
		}
	}
}

// streamed is member for a format in which a member that is refused must still be read past.
func (a *archive) streamed(name string, size int64, r io.Reader) error {
	before := a.budget.bytes
	if err := a.member(name, size, reading(r)); err != nil || a.budget.bytes != before {
		return err
	}
	return a.skip(max(size, 0))
}

func listRAR(a *archive) error {
	open := func(options ...rardecode.Option) (*rardecode.Reader, error) {
		return rardecode.NewReader(io.NewSectionReader(a.data, 0, a.data.Size()), append(options, rardecode.MaxDictionarySize(maxDictionary))...)
	}
	first := func(options ...rardecode.Option) (r *rardecode.Reader, h *rardecode.FileHeader, err error) {
		for r, err = open(options...); err == nil && (h == nil || h.IsDir); {
			h, err = r.Next()
		}
		return r, h, err
	}
	password := a.Passwords[0]
	if _, h, err := first(); errors.Is(err, rardecode.ErrArchiveEncrypted) || errors.Is(err, rardecode.ErrArchivedFileEncrypted) || err == nil && h.Encrypted {
		password, err = a.findPassword(func(password string) error {
			r, _, err := first(rardecode.Password(password))
			if err != nil {
				return errPassword
			}
			return probe(r)
		})
		if err != nil {
			return err
		}
	}
	r, err := open(rardecode.Password(password))
	for err == nil {
		var h *rardecode.FileHeader
		if h, err = r.Next(); err == nil && !h.IsDir {
			err = a.streamed(h.Name, h.UnPackedSize, r)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// findPassword returns the first password for which try does not fail with errPassword.
func (a *archive) findPassword(try func(string) error) (password string, err error) {
	for _, password = range a.Passwords {
		if err = try(password); !errors.Is(err, errPassword) {
			break
		}
	}
	return password, err
}

// probe reads enough of an encrypted member for a wrong password to show.
func probe(r io.Reader) error {
	_, err := io.Copy(io.Discard, io.LimitReader(decrypted{r}, spoolMemory))
	return err
}
