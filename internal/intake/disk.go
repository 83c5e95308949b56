package intake

import (
	"cmp"
	"fmt"
	"io"

	"github.com/malkin-project/malkin/internal/filetype"
	"github.com/malkin-project/malkin/internal/intake/fat"
	"github.com/malkin-project/malkin/internal/intake/udf"
)

// The volumes of a disk are read where they lie, since most of a disk may be empty.

const (
	diskSector    = 512
	mbrTableAt    = 446
	mbrEntrySize  = 16
	maxPartitions = 128
	gptMagic      = "EFI PART"
)

func isFAT(start []byte, _ io.ReaderAt) bool { return !IsProgram(start) && fat.Is(start) }

func isPartitioned(start []byte, _ io.ReaderAt) bool {
	if IsProgram(start) || len(start) <= diskSector || len(mbrEntries(start)) == 0 {
		return false
	}
	// A volume's boot sector ends as a boot record does, and may have anything in the place of the table.
	known, _ := filetype.Supplement(start)
	return !known.FileSystem && !fat.Is(start)
}

// listDisk lists a disk that has partitions, or is one volume.
func listDisk(a *archive) error {
	fs := a.newFileSystem()
	start := peek(a.data, 0, startSize)
	if !isPartitioned(start, a.data) || isDiscImage(start, a.data) {
		return fs.volume(span{0, a.data.Size()})
	}
	var firstErr error
	for i, partition := range a.partitions() {
		fs.prefix = fmt.Sprintf("partition-%d/", i+1)
		err := fs.volume(partition)
		if a.mustStop(err) {
			return err
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// volume lists a file system. Anything else is left to be scanned as stray bytes.
func (fs *fileSystem) volume(place span) error {
	data := section(fs.data, place.start, place.end)
	start := peek(data, 0, startSize)
	fs.base = place.start
	clear(fs.trees)
	switch {
	case fat.Is(start):
		return fat.Walk(data, fs)
	case isDiscImage(start, data) && udf.Is(data) && !hasAt(peek(data, systemAreaSize, 6), 1, "CD001"):
		return fs.udf(data)
	}
	if known, _ := filetype.Supplement(start); known.FileSystem {
		return unopenedError("it holds a volume in the " + known.Name + " format")
	}
	return nil
}

type mbrEntry struct {
	kind        byte
	start, size int64
}

// mbrEntries returns the partitions in a boot record, or none if the sector is something else.
func mbrEntries(sector []byte) (entries []mbrEntry) {
	if !hasAt(sector, diskSector-2, "\x55\xaa") {
		return nil
	}
	for i := range 4 {
		raw := sector[mbrTableAt+i*mbrEntrySize:]
		if status := raw[0]; status != 0 && status != 0x80 {
			return nil
		}
		entry := mbrEntry{raw[4], int64(le.Uint32(raw[8:])) * diskSector, int64(le.Uint32(raw[12:])) * diskSector}
		if entry.kind != 0 && entry.start > 0 && entry.size > 0 {
			entries = append(entries, entry)
		}
	}
	return entries
}

// partitions claims the partition tables, and returns the places of the volumes.
func (a *archive) partitions() (places []span) {
	const protective = 0xee
	a.claim(0, diskSector)
	for _, entry := range mbrEntries(peek(a.data, 0, diskSector)) {
		switch {
		case entry.kind == protective:
			places = append(places, a.gptPartitions()...)
		case entry.isExtended():
			places = append(places, a.logicalPartitions(entry.start)...)
		default:
			places = append(places, span{entry.start, entry.start + entry.size})
		}
	}
	// A hybrid table lists a volume twice.
	var distinct []span
	listed := map[int64]bool{}
	for _, place := range places {
		if !listed[place.start] {
			distinct = append(distinct, place)
		}
		listed[place.start] = true
	}
	return distinct
}

func (e mbrEntry) isExtended() bool { return e.kind == 0x05 || e.kind == 0x0f || e.kind == 0x85 }

// logicalPartitions follows the chain of boot records in an extended partition.
func (a *archive) logicalPartitions(extended int64) (places []span) {
	next := extended
	for i := 0; i < maxPartitions && next != 0; i++ {
		record := next
		next = 0
		for _, entry := range mbrEntries(peek(a.data, record, diskSector)) {
			a.claim(record+mbrTableAt, record+diskSector)
			if entry.isExtended() {
				next = extended + entry.start
			} else {
				places = append(places, span{record + entry.start, record + entry.start + entry.size})
			}
		}
	}
	return places
}

// gptPartitions returns the volumes of a GUID partition table, and then those of its backup.
func (a *archive) gptPartitions() []span {
	for _, sector := range []int64{diskSector, 4096} {
		if places, backup := a.gptTable(sector, sector); backup != 0 {
			more, _ := a.gptTable(backup, sector)
			return append(places, more...)
		}
	}
	return nil
}

// gptTable reads the table whose header is at an offset, and also returns the offset of the other header.
func (a *archive) gptTable(offset, sector int64) (places []span, other int64) {
	const headerSize, entrySize = 92, 128
	header := peek(a.data, offset, headerSize)
	if len(header) < headerSize || !hasAt(header, 0, gptMagic) {
		return nil, 0
	}
	a.claim(offset, offset+headerSize)
	place := func(field []byte) int64 { return int64(min(le.Uint64(field), uint64(a.data.Size()/sector))) * sector }
	for i := range int64(min(le.Uint32(header[80:]), maxPartitions)) {
		at := place(header[72:]) + i*int64(le.Uint32(header[84:]))
		entry := peek(a.data, at, entrySize)
		if len(entry) < entrySize {
			break
		}
		if start, end := place(entry[32:]), place(entry[40:])+sector; start > 0 && start < end {
			a.claim(at, at+entrySize)
			places = append(places, span{start, end})
		}
	}
	return places, place(header[32:])
}
