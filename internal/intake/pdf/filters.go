package pdf

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/lzw"
	"encoding/ascii85"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	tifflzw "golang.org/x/image/tiff/lzw"
)

// decode undoes one filter.
func decode(r io.Reader, filter name, parameters dictionary) (io.Reader, error) {
	if predictor, _ := parameters.get("Predictor").(int64); predictor > 1 {
		return nil, errors.New("it is stored with a predictor, which Malkin cannot undo")
	}
	switch filter {
	case "FlateDecode", "Fl":
		// Not zlib's reader, as viewers ask for no checksum.
		_, err := io.ReadFull(r, make([]byte, 2))
		if errors.Is(err, io.EOF) {
			return r, nil
		}
		return flate.NewReader(r), err
	case "LZWDecode", "LZW":
		if parameters.get("EarlyChange") == int64(0) {
			return lzw.NewReader(r, lzw.MSB, 8), nil
		}
		return tifflzw.NewReader(r, tifflzw.MSB, 8), nil
	case "ASCIIHexDecode", "AHx":
		return hex.NewDecoder(&digits{source: r, last: '>'}), nil
	case "ASCII85Decode", "A85":
		return ascii85.NewDecoder(&digits{source: r, last: '~'}), nil
	case "RunLengthDecode", "RL":
		return &runLengths{source: bufio.NewReader(r)}, nil
	case "Crypt": // undone already
		return r, nil
	}
	return nil, fmt.Errorf("it is stored with the filter %.40q, which Malkin cannot undo", filter)
}

func withoutSpaces(p []byte) []byte {
	return slices.DeleteFunc(p, func(b byte) bool { return isSpace[b] })
}

// digits reads up to an end mark, and leaves out white space.
type digits struct {
	source io.Reader
	last   byte
	ended  bool
}

func (d *digits) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if d.ended {
			return 0, io.EOF
		}
		n, err = d.source.Read(p)
		var text []byte
		text, _, d.ended = bytes.Cut(p[:n], []byte{d.last})
		n = len(withoutSpaces(text))
	}
	return n, err
}

type runLengths struct {
	source *bufio.Reader
	run    bytes.Buffer
}

func (r *runLengths) Read(p []byte) (int, error) {
	const endMark = 128
	if r.run.Len() > 0 {
		return r.run.Read(p)
	}
	length, err := r.source.ReadByte()
	switch {
	case err != nil:
		return 0, err
	case length == endMark:
		r.source.Reset(bytes.NewReader(nil))
		return 0, io.EOF
	case length < endMark:
		_, err = io.CopyN(&r.run, r.source, int64(length)+1)
	default:
		var b byte
		b, err = r.source.ReadByte()
		r.run.Write(bytes.Repeat([]byte{b}, 257-int(length)))
	}
	if errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, err
	}
	return r.run.Read(p)
}
