package intake

import (
	"encoding/binary"
	"errors"
	"io"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// ISO 9660 is read here because the libraries for it allocate and recurse on a header's word.

const (
	sectorSize       = 2048
	firstDescriptor  = 16
	maxDescriptors   = 64
	recordHeaderSize = 33
	maxISOPath       = 4096
)

func isDiscImage(r io.ReaderAt) bool {
	var id [5]byte
	_, _ = r.ReadAt(id[:], firstDescriptor*sectorSize+1) // a short file just has no descriptor
	return string(id[:]) == "CD001" || string(id[:]) == "BEA01"
}

type disc struct {
	*archive
	joliet  bool
	visited map[uint32]bool // sectors of folders
	files   map[[2]uint32]bool
}

func listISO(a *archive) error {
	var roots [2][]byte // Joliet's, which has the long names, and the primary one
	udf := false
	for i := range int64(maxDescriptors) {
		d := make([]byte, sectorSize)
		if _, err := a.data.ReadAt(d, (firstDescriptor+i)*sectorSize); err != nil {
			break
		}
		switch id := string(d[1:6]); {
		case id == "CD001" && d[0] == 1 && roots[1] == nil:
			roots[1] = d[156:]
		case id == "CD001" && d[0] == 2 && hasAt(d, 88, "%/") && roots[0] == nil:
			roots[0] = d[156:]
		case strings.HasPrefix(id, "NSR0"):
			udf = true
		}
	}
	// Both trees are walked, as a file may be hidden from either.
	d := disc{archive: a, visited: map[uint32]bool{}, files: map[[2]uint32]bool{}}
	for i, root := range roots {
		if d.joliet = i == 0; root != nil {
			if err := d.folder("", root); err != nil {
				return err
			}
		}
	}
	if udf {
		return refusal{error: errors.New("it has a UDF file system, which Malkin cannot open; unpack it and scan what it holds")}
	} else if roots[0] == nil && roots[1] == nil {
		return errors.New("it has no root folder")
	}
	return nil
}

func extent(record []byte) (sector, size uint32) {
	return binary.LittleEndian.Uint32(record[2:]), binary.LittleEndian.Uint32(record[10:])
}

func (d *disc) folder(dir string, record []byte) error {
	first, size := extent(record)
	buffer := make([]byte, sectorSize)
	for sector := first; int64(sector-first)*sectorSize < int64(size); sector++ {
		if d.visited[sector] || len(dir) > maxISOPath {
			return errors.New("its folders loop")
		}
		d.visited[sector] = true
		if _, err := d.data.ReadAt(buffer, int64(sector)*sectorSize); err != nil {
			return err
		}
		for rest := buffer; len(rest) > 0 && rest[0] != 0; rest = rest[rest[0]:] {
			if n := int(rest[0]); n > len(rest) || n <= recordHeaderSize || recordHeaderSize+int(rest[32]) > n {
				return errors.New("a folder record is malformed")
			}
			if err := d.entry(dir, rest[:rest[0]]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *disc) entry(dir string, record []byte) error {
	raw := record[recordHeaderSize:][:record[32]]
	if len(raw) == 1 && raw[0] <= 1 { // the folder itself, and its parent
		return nil
	}
	if d.joliet {
		raw, _ = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Bytes(raw) // it replaces what it cannot decode
	}
	name := strings.TrimSuffix(strings.TrimSuffix(string(raw), ";1"), ".")
	if record[25]&2 != 0 {
		return d.folder(dir+name+"/", record)
	}
	sector, size := extent(record)
	if !d.joliet && d.files[[2]uint32{sector, size}] {
		return nil
	}
	d.files[[2]uint32{sector, size}] = d.joliet
	content := io.NewSectionReader(d.data, int64(sector)*sectorSize, int64(size))
	return d.member(path.Join(dir, name), int64(size), reading(&checked{Reader: content, left: int64(size)}))
}
