package intake

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/malkin-project/malkin/internal/intake/udf"
	"github.com/malkin-project/malkin/internal/intake/volume"
)

// ISO 9660 is read here because the libraries for it allocate and recurse on a header's word.

const (
	sectorSize       = 2048
	systemAreaSize   = 16 * sectorSize
	maxDescriptors   = 64
	recordHeaderSize = 33
	rootRecordAt     = 156
)

func isDiscImage(start []byte, data io.ReaderAt) bool {
	id := string(peek(data, systemAreaSize+1, 5))
	return !IsProgram(start) && (id == "CD001" || id == "BEA01")
}

type disc struct {
	*fileSystem
	joliet  bool
	visited map[int64]bool // the offsets of folders' sectors
}

func listISO(a *archive) error {
	d := disc{fileSystem: a.newFileSystem(), visited: map[int64]bool{}}
	volumes, err := d.descriptors()
	if err != nil {
		return err
	}
	// Every tree is walked, as a file may be hidden from any. UDF's is the one that Windows shows.
	var firstErr error
	if udf.Is(a.data) {
		firstErr = d.udf(a.data)
	} else if len(volumes) == 0 {
		return errors.New("it has no root folder")
	}
	for _, descriptor := range volumes {
		if a.mustStop(firstErr) {
			break
		}
		d.tree++
		d.joliet = isJoliet(descriptor)
		d.claimPathTables(descriptor)
		root := extent(descriptor[rootRecordAt:])
		if d.visited[root.start] {
			continue
		}
		if err := d.folder("", root); firstErr == nil || a.mustStop(err) {
			firstErr = err
		}
	}
	if firstErr != nil {
		return firstErr
	}
	return d.Field("system-area", 0, systemAreaSize)
}

func (fs *fileSystem) udf(data *io.SectionReader) error {
	err := udf.Walk(data, fs)
	if variant, ok := errors.AsType[udf.UnsupportedError](err); ok {
		return unopenedError(variant.Error())
	}
	return err
}

func isJoliet(descriptor []byte) bool { return descriptor[0] == 2 && hasAt(descriptor, 88, "%/") }

// descriptors returns those that describe a tree of files, with Joliet's first, since it has the long names.
func (d *disc) descriptors() (volumes [][]byte, err error) {
	const boot, primary, supplementary, terminator = 0, 1, 2, 255
	var ended, noted bool
	for i := range int64(maxDescriptors) {
		offset := systemAreaSize + i*sectorSize
		sector := peek(d.data, offset, sectorSize)
		if ended && hasAt(sector, 0, "MKI ") && !noted { // mkisofs notes its version and arguments
			noted = true
			d.claim(offset, offset+sectorSize)
		}
		if ended && d.repeatsDescriptor(offset, sector) {
			d.claim(offset, offset+sectorSize)
		}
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
				err = d.Field("boot-catalogue", catalogue, catalogue+sectorSize)
			}
		case kind == terminator:
			ended = true
		}
		if err != nil {
			return nil, err
		}
	}
	return volumes, nil
}

// repeatsDescriptor reports whether a sector is one of the descriptors that xorriso writes again, at the start of its session.
func (d *disc) repeatsDescriptor(offset int64, sector []byte) bool {
	const sessionAt, volumeSizeAt, volumeSizeEnd = 32 * sectorSize, 80, 88
	if offset < sessionAt+systemAreaSize || len(sector) < sectorSize || !hasAt(sector, 1, "CD001") {
		return false
	}
	first := peek(d.data, offset-sessionAt, sectorSize)
	return hasAt(first, 0, string(sector[:volumeSizeAt])) && hasAt(first, volumeSizeEnd, string(sector[volumeSizeEnd:]))
}

// claimPathTables claims the copies of a volume's list of folders, each of which starts with the root.
func (d *disc) claimPathTables(descriptor []byte) {
	size := int64(le.Uint32(descriptor[132:]))
	be := binary.BigEndian
	for _, sector := range []uint32{le.Uint32(descriptor[140:]), le.Uint32(descriptor[144:]), be.Uint32(descriptor[148:]), be.Uint32(descriptor[152:])} {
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
	var content volume.Extents // of a file whose further extents are in the records that follow
	for offset := records.start; offset < records.end; offset += sectorSize {
		if d.visited[offset] || len(dir) > volume.MaxPath {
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
			if err := d.entry(dir, rest[:size], &content); err != nil {
				return err
			}
			rest = rest[size:]
		}
		d.claim(offset, offset+sectorSize-int64(len(rest)))
	}
	if content != nil {
		return d.Damaged(dir, errors.New("a file lacks its last extent"))
	}
	return nil
}

func (d *disc) entry(dir string, record []byte, content *volume.Extents) error {
	const folderFlag, moreExtentsFlag = 0x02, 0x80
	if err := d.Step(); err != nil {
		return err
	}
	nameEnd := recordHeaderSize + int(record[32])
	rock, err := d.rockRidge(record[min(nameEnd+nameEnd%2, len(record)):])
	if err != nil {
		return err
	}
	raw := record[recordHeaderSize:nameEnd]
	if len(raw) == 1 && raw[0] <= 1 { // the folder itself, and its parent
		return nil
	}
	if d.joliet {
		raw, _ = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Bytes(raw) // it replaces what it cannot decode
	}
	name := cmp.Or(rock.name, strings.TrimSuffix(strings.TrimSuffix(string(raw), ";1"), "."))
	place := extent(record)
	switch {
	case rock.moved: // it is walked from the place that it was moved from
		return nil
	case rock.movedTo != 0:
		self, err := readAt(d.data, rock.movedTo, recordHeaderSize)
		if err != nil {
			return err
		}
		return d.folder(dir+name+"/", extent(self))
	case record[25]&folderFlag != 0:
		return d.folder(dir+name+"/", place)
	}
	content.Add(place.start, place.end-place.start)
	if record[25]&moreExtentsFlag != 0 {
		return nil
	}
	whole := *content
	*content = nil
	return d.File(path.Join(dir, name), whole)
}
