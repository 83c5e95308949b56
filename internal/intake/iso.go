package intake

import (
	"encoding/binary"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// ISO 9660 is read here because the libraries for it allocate and recurse on a header's word.

const (
	sectorSize       = 2048
	systemAreaSize   = 16 * sectorSize
	maxDescriptors   = 64
	recordHeaderSize = 33
	rootRecordAt     = 156
	maxISOPath       = 4096
)

func isDiscImage(start []byte, data io.ReaderAt) bool {
	id := string(peek(data, systemAreaSize+1, 5))
	return !IsProgram(start) && (id == "CD001" || id == "BEA01")
}

type disc struct {
	*archive
	tree    int // counting from 1
	joliet  bool
	visited map[int64]bool // the offsets of folders' sectors
	files   map[span]int   // the tree that first had each
}

func listISO(a *archive) error {
	d := disc{archive: a, visited: map[int64]bool{}, files: map[span]int{}}
	volumes, udf, err := d.descriptors()
	if err != nil {
		return err
	}
	// Every tree is walked, as a file may be hidden from any.
	for _, volume := range volumes {
		d.tree++
		d.joliet = isJoliet(volume)
		d.claimPathTables(volume)
		root := extent(volume[rootRecordAt:])
		if d.visited[root.start] {
			continue
		}
		if err := d.folder("", root); err != nil {
			return err
		}
	}
	if udf {
		return refusal{error: errors.New("it has a UDF file system, which Malkin cannot open; unpack it and scan what it holds")}
	}
	if len(volumes) == 0 {
		return errors.New("it has no root folder")
	}
	return d.claimField("system-area", 0, systemAreaSize)
}

func isJoliet(volume []byte) bool { return volume[0] == 2 && hasAt(volume, 88, "%/") }

// descriptors returns those that describe a tree of files, with Joliet's first, since it has the long names.
func (d *disc) descriptors() (volumes [][]byte, udf bool, err error) {
	const boot, primary, supplementary, terminator = 0, 1, 2, 255
	ended := false
	for i := range int64(maxDescriptors) {
		offset := systemAreaSize + i*sectorSize
		sector := peek(d.data, offset, sectorSize)
		udf = udf || hasAt(sector, 1, "NSR0")
		if ended || len(sector) < sectorSize || !hasAt(sector, 1, "CD001") {
			continue
		}
		d.claim(offset, offset+sectorSize)
		switch kind := sector[0]; {
		case isJoliet(sector):
			volumes = slices.Insert(volumes, 0, sector)
		case kind == primary || kind == supplementary:
			volumes = append(volumes, sector)
		case kind == boot:
			catalogue := int64(le.Uint32(sector[71:])) * sectorSize
			if startsCatalogue := hasAt(peek(d.data, catalogue, 32), 30, "\x55\xaa"); startsCatalogue {
				err = d.claimField("boot-catalogue", catalogue, catalogue+sectorSize)
			}
		case kind == terminator:
			ended = true
			// mkisofs notes its version and arguments in the next sector.
			if hasAt(peek(d.data, offset+sectorSize, 4), 0, "MKI ") {
				d.claim(offset+sectorSize, offset+2*sectorSize)
			}
		}
		if err != nil {
			return nil, false, err
		}
	}
	return volumes, udf, nil
}

func (d *disc) claimField(name string, start, end int64) error {
	d.claim(start, end)
	return d.field(name, section(d.data, start, end))
}

// claimPathTables claims the copies of a volume's list of folders, each of which starts with the root.
func (d *disc) claimPathTables(volume []byte) {
	size := int64(le.Uint32(volume[132:]))
	be := binary.BigEndian
	for _, sector := range []uint32{le.Uint32(volume[140:]), le.Uint32(volume[144:]), be.Uint32(volume[148:]), be.Uint32(volume[152:])} {
		start := int64(sector) * sectorSize
		if sector != 0 && hasAt(peek(d.data, start, 2), 0, "\x01\x00") {
			d.claim(start, start+size)
		}
	}
}

func extent(record []byte) span {
	start := int64(le.Uint32(record[2:])) * sectorSize
	return span{start, start + int64(le.Uint32(record[10:]))}
}

func (d *disc) folder(dir string, records span) error {
	for offset := records.start; offset < records.end; offset += sectorSize {
		if d.visited[offset] || len(dir) > maxISOPath {
			return errors.New("its folders loop")
		}
		d.visited[offset] = true
		rest, err := readAt(d.data, offset, sectorSize)
		if err != nil {
			return err
		}
		for len(rest) > 0 && rest[0] != 0 {
			size := int(rest[0])
			if size > len(rest) || size <= recordHeaderSize || recordHeaderSize+int(rest[32]) > size {
				return errors.New("a folder record is malformed")
			}
			if err := d.entry(dir, rest[:size]); err != nil {
				return err
			}
			rest = rest[size:]
		}
		d.claim(offset, offset+sectorSize-int64(len(rest)))
	}
	return nil
}

func (d *disc) entry(dir string, record []byte) error {
	nameEnd := recordHeaderSize + int(record[32])
	if err := d.claimContinuations(record[min(nameEnd+nameEnd%2, len(record)):]); err != nil {
		return err
	}
	raw := record[recordHeaderSize:nameEnd]
	if len(raw) == 1 && raw[0] <= 1 { // the folder itself, and its parent
		return nil
	}
	if d.joliet {
		raw, _ = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Bytes(raw) // it replaces what it cannot decode
	}
	name := strings.TrimSuffix(strings.TrimSuffix(string(raw), ";1"), ".")
	content := extent(record)
	if isFolder := record[25]&2 != 0; isFolder {
		return d.folder(dir+name+"/", content)
	}
	if tree := d.files[content]; tree != 0 && tree != d.tree {
		return nil
	}
	d.files[content] = d.tree
	d.claim(content.start, content.end)
	size := content.end - content.start
	return d.member(path.Join(dir, name), size, reading(&checked{Reader: section(d.data, content.start, content.end), left: size}))
}

// claimContinuations claims the Rock Ridge entries that did not fit in a record, to which a "CE" entry points.
func (d *disc) claimContinuations(entries []byte) error {
	const maxAreas, pointerSize = 8, 28
	_, next := splitRockRidge(entries)
	for areas := 0; areas < maxAreas && len(next) >= pointerSize; areas++ {
		start := int64(le.Uint32(next[4:]))*sectorSize + int64(le.Uint32(next[12:]))
		area := peek(d.data, start, int(min(le.Uint32(next[20:]), sectorSize)))
		if err := d.skip(sectorSize); err != nil { // many records can point to one area
			return err
		}
		var length int
		length, next = splitRockRidge(area)
		d.claim(start, start+int64(length))
	}
	return nil
}

// splitRockRidge returns the length of the entries that p starts with, and the "CE" entry among them.
func splitRockRidge(p []byte) (length int, continuation []byte) {
	for len(p) >= 4 && p[2] >= 4 && int(p[2]) <= len(p) && p[3] == 1 { // a tag of two letters, a length and a version
		if hasAt(p, 0, "CE") {
			continuation = p[:p[2]]
		}
		length += int(p[2])
		p = p[p[2]:]
	}
	return length, continuation
}
