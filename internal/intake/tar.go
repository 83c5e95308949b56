package intake

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
)

const (
	tarMagicAt, tarMagic = 257, "ustar"
	tarBlock             = 512
	// maxTarHeaders bounds the headers of one entry. The library allows 1 MiB for each, but any number of them.
	maxTarHeaders = 4 << 20
)

func isTar(start []byte, _ io.ReaderAt) bool { return isTarHeader(start) }

// isTarHeader knows the headers from before POSIX, which have no mark, by their checksum.
func isTarHeader(block []byte) bool {
	const sumAt, sumEnd = 148, 156
	if hasAt(block, tarMagicAt, tarMagic) {
		return true
	}
	if len(block) < tarBlock || block[sumEnd-1] > ' ' {
		return false
	}
	stated, err := strconv.ParseUint(strings.Trim(string(block[sumAt:sumEnd]), " \x00"), 8, 31)
	if err != nil {
		return false
	}
	var sum uint64
	for i, b := range block[:tarBlock] {
		if i >= sumAt && i < sumEnd {
			b = ' '
		}
		sum += uint64(b)
	}
	return sum == stated && bytes.IndexByte(block[:tarBlock], 0) >= 0
}

func listTar(a *archive) error {
	a.claimAll()
	r := bufio.NewReaderSize(a.data, blockSize)
	if err := a.tarEntries(r); err != nil {
		return err
	}
	offset, err := a.data.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return a.stray("after-tar", from(a.data, offset-int64(r.Buffered())))
}

// tarSource keeps a copy of the headers that the library reads, since it does not pass on all that they hold.
type tarSource struct {
	counter
	inHeaders bool
	headers   []byte
}

func (s *tarSource) Read(p []byte) (int, error) {
	n, err := s.counter.Read(p)
	if s.inHeaders {
		s.headers = append(s.headers, p[:n]...)
		if len(s.headers) > maxTarHeaders {
			return 0, tooLarge("an entry has more than %s of headers", bytesText(maxTarHeaders))
		}
	}
	return n, err
}

// tarEntries lists a tar, and leaves r after its last entry.
func (a *archive) tarEntries(r *bufio.Reader) error {
	source := &tarSource{counter: counter{Reader: r}}
	entries := tar.NewReader(source)
	for {
		padding := int(-source.count & (tarBlock - 1))
		next, err := r.Peek(padding + tarBlock)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if endsTar(next[min(padding, len(next)):]) {
			return nil
		}

		source.inHeaders, source.headers = true, source.headers[:0]
		h, err := entries.Next()
		source.inHeaders = false
		if errors.Is(err, io.EOF) { // after extended headers that belong to no entry
			return io.ErrUnexpectedEOF
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := a.field("padding", Literal(source.headers[:padding])); err != nil {
			return err
		}
		if err := a.tarHeaders(source.headers[padding:]); err != nil {
			return err
		}
		if err := a.tarContent(h, entries, r); err != nil {
			return err
		}
	}
}

// endsTar reports whether a tar ends where this block stands in place of a header.
func endsTar(block []byte) bool {
	if isTarHeader(block) {
		return false
	}
	return len(bytes.TrimLeft(block, "\x00")) == 0 || startsFile(Literal(block))
}

func (a *archive) tarContent(h *tar.Header, entries *tar.Reader, r *bufio.Reader) error {
	switch h.Typeflag {
	case tar.TypeXGlobalHeader:
		return nil
	case tar.TypeDir, tar.TypeLink, tar.TypeSymlink, tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		// The library takes these to have no content, and some writers do give them a size and none.
		next, _ := r.Peek(tarBlock) // the next header meets the same error
		if h.Size <= 0 || isTarHeader(next) || len(bytes.TrimLeft(next, "\x00")) == 0 {
			return nil
		}
		content := io.LimitReader(r, h.Size)
		if err := a.tarMember(h, &checked{Reader: content, left: h.Size}); err != nil {
			return err
		}
		_, err := r.Discard(int(-h.Size & (tarBlock - 1)))
		return err
	}
	return a.tarMember(h, entries)
}

func (a *archive) tarMember(h *tar.Header, content io.Reader) error {
	if err := a.streamed(h.Name, h.Size, content); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, content) // what is left of a member that was refused
	return err
}

// tarHeaders pays for an entry's headers, and passes on what the extended ones hold.
func (a *archive) tarHeaders(headers []byte) error {
	if err := a.skip(int64(len(headers))); err != nil {
		return err
	}
	const sizeAt, sizeEnd, kindAt = 124, 136, 156
	for len(headers) > tarBlock {
		kind := headers[kindAt]
		isName := kind == tar.TypeGNULongName || kind == tar.TypeGNULongLink
		if !isName && kind != tar.TypeXHeader && kind != tar.TypeXGlobalHeader {
			return nil
		}
		size, err := strconv.ParseUint(strings.Trim(string(headers[sizeAt:sizeEnd]), " \x00"), 8, 31)
		if err != nil || int(size) > len(headers)-tarBlock {
			return tar.ErrHeader
		}
		body := headers[tarBlock:][:size]
		if isName {
			err = a.label(body)
		} else {
			err = a.paxRecords(body)
		}
		if err != nil {
			return err
		}
		headers = headers[min(tarBlock+len(body)+(-len(body)&(tarBlock-1)), len(headers)):]
	}
	return nil
}

// paxRecords passes on the values of records, each of which reads "LENGTH KEY=VALUE\n".
func (a *archive) paxRecords(records []byte) error {
	for len(records) > 0 {
		digits, _, _ := bytes.Cut(records, []byte(" "))
		length, err := strconv.Atoi(string(digits))
		if err != nil || length <= len(digits)+1 || length > len(records) {
			return tar.ErrHeader
		}
		key, value, _ := bytes.Cut(records[len(digits)+1:length-1], []byte("="))
		switch string(key) {
		case "path", "linkpath", "GNU.sparse.name", "GNU.sparse.map":
			err = a.label(value)
		default:
			err = a.field("pax-record", Literal(value))
		}
		if err != nil {
			return err
		}
		records = records[length:]
	}
	return nil
}
