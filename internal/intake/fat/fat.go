// Package fat walks FAT12, FAT16 and FAT32 file systems. The libraries for them
// do not say which bytes a file system leaves unused, and load its table on a header's word.
package fat

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"

	"github.com/malkin-project/malkin/internal/intake/volume"
)

var le = binary.LittleEndian

const bootSize = 512

// A layout is what the boot sector says. Places and sizes are in bytes.
type layout struct {
	sectorSize, clusterSize    int64
	tableAt, tableSize, tables int64
	rootAt, dataAt             int64
	rootCluster                int64 // in FAT32
	clusters                   int64
	entryBits                  int64
}

// Is reports whether a volume that starts with these bytes is a FAT file system.
func Is(start []byte) bool {
	_, ok := readLayout(start)
	return ok
}

func readLayout(boot []byte) (l layout, ok bool) {
	if len(boot) < bootSize {
		return l, false
	}
	u16 := func(at int) int64 { return int64(le.Uint16(boot[at:])) }
	u32 := func(at int) int64 { return int64(le.Uint32(boot[at:])) }
	l.sectorSize = u16(11)
	l.clusterSize = l.sectorSize * int64(boot[13])
	l.tableAt = l.sectorSize * u16(14)
	l.tables = int64(boot[16])
	l.tableSize = l.sectorSize * u16(22)
	isFAT32 := l.tableSize == 0
	if isFAT32 {
		l.tableSize = l.sectorSize * u32(36)
		l.rootCluster = u32(44)
	}
	validSizes := l.sectorSize >= 512 && l.sectorSize <= 4096 && bits.OnesCount64(uint64(l.clusterSize)) == 1
	validTables := l.tableAt > 0 && l.tableSize > 0 && l.tables >= 1 && l.tables <= 4
	validMedium := boot[21] == 0xf0 || boot[21] >= 0xf8
	if !validSizes || !validTables || !validMedium {
		return l, false
	}
	sectors := u16(19)
	if sectors == 0 {
		sectors = u32(32)
	}
	l.rootAt = l.tableAt + l.tables*l.tableSize
	l.dataAt = l.rootAt + (u16(17)*entrySize+l.sectorSize-1)/l.sectorSize*l.sectorSize
	l.clusters = (sectors*l.sectorSize - l.dataAt) / l.clusterSize
	const maxFAT12 = 4084
	switch {
	case isFAT32:
		l.entryBits = 32
	case l.clusters > maxFAT12:
		l.entryBits = 16
	default:
		l.entryBits = 12
	}
	return l, l.clusters > 0
}

type walker struct {
	layout
	data    io.ReaderAt
	visitor volume.Visitor
	// used has a bit for each cluster that a chain has led to.
	used map[int64]uint64
	// page holds the part of the table at pageAt.
	page   []byte
	pageAt int64
}

// Walk tells the visitor of a file system's files and structure.
func Walk(data io.ReaderAt, visitor volume.Visitor) error {
	boot := make([]byte, bootSize)
	if err := volume.ReadFull(data, boot, 0); err != nil {
		return err
	}
	l, ok := readLayout(boot)
	if !ok {
		return errors.New("it has no FAT boot sector")
	}
	w := &walker{layout: l, data: data, visitor: visitor, used: map[int64]uint64{}}
	w.markBootSectors()
	w.markEntries(0, firstCluster)
	if l.entryBits == 32 {
		return w.subfolder("", l.rootCluster)
	}
	return w.folder("", volume.Extents{{Start: l.rootAt, Size: l.dataAt - l.rootAt}})
}

// markBootSectors marks the boot sector, and FAT32's information sector, further boot code and backups.
func (w *walker) markBootSectors() {
	w.visitor.Structure(0, bootSize)
	sector := make([]byte, bootSize)
	for _, number := range []int64{1, 2, 6, 7, 8, 12} {
		at := number * w.sectorSize
		if at < w.tableAt && volume.ReadFull(w.data, sector, at) == nil && bytes.HasSuffix(sector, []byte("\x55\xaa")) {
			w.visitor.Structure(at, at+bootSize)
		}
	}
}
