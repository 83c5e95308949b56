package intake

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/malkin-project/malkin/internal/intake/volume"
)

// A VHD is a disk and then a footer. A dynamic one also starts with the footer, and stores only the blocks that were written.

const (
	vhdMagic        = "conectix"
	maxVHDBlocks    = 1 << 20 // 2 TiB in the usual blocks, which is more than the format allows
	maxVHDBlockSize = 2 << 20
)

// vhdFooterAt returns the offset of the footer that ends a file, or 0.
func vhdFooterAt(data *io.SectionReader) int64 {
	// Early versions of Virtual PC left out the last byte.
	size := data.Size() + data.Size()%2
	if size%diskSector != 0 || size <= diskSector || !hasAt(peek(data, size-diskSector, len(vhdMagic)), 0, vhdMagic) {
		return 0
	}
	return size - diskSector
}

func listVHD(a *archive) error {
	const fixed, dynamic, usedSize = 2, 3, 85
	footerAt := vhdFooterAt(a.data)
	footer, err := readAt(a.data, footerAt, usedSize)
	if err != nil {
		return err
	}
	a.claim(footerAt, footerAt+usedSize)
	var disk volume.Extents
	switch binary.BigEndian.Uint32(footer[60:]) {
	case fixed:
		disk.Add(0, footerAt)
	case dynamic:
		a.claim(0, usedSize)
		disk, err = a.vhdBlocks(int64(binary.BigEndian.Uint64(footer[16:])))
	default:
		err = unopenedError("it is a differencing VHD")
	}
	if err != nil {
		return err
	}
	return a.virtualDisk(disk)
}

// vhdBlocks reads the table of blocks to which the header at an offset points.
func (a *archive) vhdBlocks(headerAt int64) (disk volume.Extents, err error) {
	const usedSize, absent = 64, 0xffffffff
	be := binary.BigEndian
	header, err := readAt(a.data, headerAt, usedSize)
	if err != nil {
		return nil, err
	}
	tableAt := int64(be.Uint64(header[16:]))
	blocks := int64(be.Uint32(header[28:]))
	blockSize := int64(be.Uint32(header[32:]))
	if !hasAt(header, 0, "cxsparse") || blocks > maxVHDBlocks || blockSize > maxVHDBlockSize {
		return nil, errors.New("its header is malformed")
	}
	table, err := readAt(a.data, tableAt, int(4*blocks))
	if err != nil {
		return nil, err
	}
	tableEnd, err := skipAny(a.data, tableAt+4*blocks, "\xff") // it is filled up with absent blocks
	if err != nil {
		return nil, err
	}
	a.claim(headerAt, headerAt+usedSize)
	a.claim(tableAt, tableEnd)
	var stored int64
	for ; len(table) > 0; table = table[4:] {
		if be.Uint32(table) == absent {
			disk.Add(volume.Hole, blockSize)
			continue
		}
		// A block follows a bitmap of the sectors that were written. The others are read too.
		bitmapAt := int64(be.Uint32(table)) * diskSector
		a.claim(bitmapAt, bitmapAt+diskSector)
		stored += diskSector + blockSize
		if stored > a.data.Size()+blockSize {
			return nil, errors.New("its table lists more blocks than it holds")
		}
		present := min(max(a.data.Size()-bitmapAt-diskSector, 0), blockSize)
		if present < blockSize {
			a.unknown += blockSize - present
		}
		disk.Add(bitmapAt+diskSector, present)
		disk.Add(volume.Hole, blockSize-present)
	}
	return disk, nil
}

// virtualDisk lists the disk that some of the container's bytes make up, and scans its stray bytes.
func (a *archive) virtualDisk(disk volume.Extents) error {
	for _, extent := range disk {
		if extent.Start != volume.Hole {
			a.claim(extent.Start, extent.Start+extent.Size)
		}
	}
	data, claimed := a.data, a.claimed
	defer func() { a.data, a.claimed = data, claimed }()
	a.data = disk.Reader(data)
	a.claimed = []span{{0, 0}} // a disk may have no structure at all
	for _, extent := range disk {
		if extent.Start == volume.Hole {
			a.claim(extent.Offset, extent.Offset+extent.Size)
		}
	}
	if err := listDisk(a); err != nil {
		return err
	}
	return a.scanUnclaimed()
}
