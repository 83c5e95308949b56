package intake

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/malkin-project/malkin/internal/zipcrypt"
)

var zipMethods = map[uint16]decompressor{
	zip.Store:   func(r io.Reader) (io.Reader, error) { return r, nil },
	zip.Deflate: func(r io.Reader) (io.Reader, error) { return flate.NewReader(r), nil },
	12:          openBzip2,
	93:          openZstd,
	95:          openXZ,
}

func listZip(a *archive) error {
	r, err := zip.NewReader(a.data, a.data.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	if err := a.expect(uint64(len(r.File))); err != nil {
		return err
	}
	for _, f := range r.File {
		if marksPackage(f.Name) {
			a.file.Package = true
		}
		if strings.HasSuffix(f.Name, "/") && f.UncompressedSize64 == 0 {
			continue
		}
		ways := []opener{func() (io.Reader, error) { return openZipMember(f, nil) }}
		if zipcrypt.Encrypted(&f.FileHeader) {
			ways = nil
			for _, password := range a.Passwords {
				ways = append(ways, func() (io.Reader, error) { return openZipMember(f, &password) })
			}
		}
		if err := a.member(f.Name, int64(min(f.UncompressedSize64, math.MaxInt64)), ways...); err != nil {
			return err
		}
	}
	return nil
}

func openZipMember(f *zip.File, password *string) (io.Reader, error) {
	r, err := f.OpenRaw()
	if err != nil {
		return nil, err
	}
	stream := zipcrypt.Stream{Reader: r, Method: f.Method, HasCRC: true}
	if password != nil {
		if stream, err = zipcrypt.Decrypt(&f.FileHeader, r, *password); errors.Is(err, zipcrypt.ErrPassword) {
			return nil, errPassword
		} else if err != nil {
			return nil, err
		}
	}
	open, ok := zipMethods[stream.Method]
	if !ok {
		return nil, fmt.Errorf("it is compressed by zip method %d, which Malkin cannot read; repack it with deflate", stream.Method)
	}
	buffered := bufio.NewReaderSize(stream, 16<<10)
	if r, err = open(buffered); err != nil {
		return nil, err
	}
	r = &checked{Reader: r, left: int64(f.UncompressedSize64), want: f.CRC32, hasCRC: stream.HasCRC, rest: buffered}
	if password != nil {
		r = decrypted{r}
	}
	return r, nil
}

// checked holds a member to the size and checksum that its container states.
type checked struct {
	io.Reader
	left      int64
	sum, want uint32
	hasCRC    bool
	// rest is the compressed stream, which an authenticated cipher checks only at its end.
	rest io.Reader
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.left -= int64(n)
	c.sum = crc32.Update(c.sum, crc32.IEEETable, p[:n])
	ended := errors.Is(err, io.EOF)
	if c.left < 0 || ended && (c.left > 0 || c.hasCRC && c.sum != c.want) {
		return n, errors.New("it is damaged: its size or checksum is not the one that the archive states")
	}
	if ended && c.rest != nil {
		if _, err := io.Copy(io.Discard, c.rest); err != nil {
			return n, err
		}
	}
	return n, err
}
