// Package udf walks the Universal Disk Format of discs and their images. The format is ECMA-167, as OSTA narrows it.
package udf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/malkin-project/malkin/internal/intake/volume"
)

var le = binary.LittleEndian

// The kinds of descriptor.
const (
	anchorTag        = 2
	partitionTag     = 5
	logicalVolumeTag = 6
	terminatorTag    = 8
	fileSetTag       = 256
	identifierTag    = 257
	continuationTag  = 258
	fileTag          = 261
	bitmapTag        = 264
	extendedFileTag  = 266
)

const (
	tagSize     = 16
	anchorBlock = 256
	maxPadding  = 1 << 20
	// maxSequence is how many blocks of a sequence of descriptors are read.
	maxSequence = 64
)

// An UnsupportedError names a variant of UDF that this package cannot read.
type UnsupportedError string

func (e UnsupportedError) Error() string {
	return "it has a UDF file system with " + string(e)
}

type walker struct {
	data      *io.SectionReader
	visitor   volume.Visitor
	blockSize int64
	// partitions holds the offset of each partition, in the order in which addresses refer to them.
	partitions []int64
	// visited holds the offsets of the descriptors of files.
	visited map[int64]bool
}

// Is reports whether a volume announces UDF, alone or after the descriptors of ISO 9660.
func Is(data io.ReaderAt) (found bool) {
	recognitionSequence(data, func(_ int64, id string) {
		found = found || id == "NSR02" || id == "NSR03"
	})
	return found
}

const recognitionAt, recognitionSize, recognitionHeader = 32 << 10, 2048, 7

func recognitionSequence(data io.ReaderAt, visit func(offset int64, id string)) {
	header := make([]byte, recognitionHeader)
	for i := range int64(maxSequence) {
		offset := recognitionAt + i*recognitionSize
		if volume.ReadFull(data, header, offset) != nil {
			return
		}
		switch id := string(header[1:6]); id {
		case "BEA01", "NSR02", "NSR03", "TEA01":
			visit(offset, id)
		}
	}
}

// Walk tells the visitor of a file system's files and structure.
func Walk(data *io.SectionReader, visitor volume.Visitor) error {
	w := &walker{data: data, visitor: visitor, visited: map[int64]bool{}}
	recognitionSequence(data, func(offset int64, _ string) { visitor.Structure(offset, offset+recognitionHeader) })
	anchor := w.findAnchor()
	if anchor == nil {
		return errors.New("its UDF file system has no anchor")
	}
	// The reserve sequence comes first, so that the main one overrides it.
	descriptors := append(w.sequence(anchor[24:]), w.sequence(anchor[16:])...)
	var logicalVolume []byte
	partitions := map[uint16]int64{}
	for _, d := range descriptors {
		switch le.Uint16(d) {
		case logicalVolumeTag:
			logicalVolume = d
		case partitionTag:
			start := int64(le.Uint32(d[188:])) * w.blockSize
			partitions[le.Uint16(d[22:])] = start
			w.markFreeSpaceLists(d, start)
		}
	}
	if logicalVolume == nil {
		return errors.New("its UDF file system has no logical volume")
	}
	w.sequence(logicalVolume[432:]) // of integrity descriptors
	if err := w.mapPartitions(logicalVolume, partitions); err != nil {
		return err
	}
	return w.fileSet(logicalVolume[248:])
}

// findAnchor also finds the size of a block, as the one at which an anchor is in its place.
func (w *walker) findAnchor() (anchor []byte) {
	for _, w.blockSize = range []int64{2048, 512, 1024, 4096} {
		last := w.data.Size()/w.blockSize - 1
		for _, block := range []int64{last, last - anchorBlock, anchorBlock} {
			if d := w.anchorAt(block); d != nil {
				anchor = d
			}
		}
		if anchor != nil {
			// mkisofs pads an image with copies of it.
			for last > anchorBlock && w.data.Size()-last*w.blockSize < maxPadding && w.anchorAt(last) != nil {
				last--
			}
			break
		}
	}
	return anchor
}

func (w *walker) anchorAt(block int64) []byte {
	d := w.read(block * w.blockSize)
	if d == nil || le.Uint16(d) != anchorTag || int64(le.Uint32(d[12:])) != block {
		return nil
	}
	w.mark(block*w.blockSize, d)
	return d
}

// read returns the block at an offset, or nil unless it starts with a descriptor's tag.
func (w *walker) read(offset int64) []byte {
	block := make([]byte, w.blockSize)
	if volume.ReadFull(w.data, block, offset) != nil || le.Uint16(block) == 0 {
		return nil
	}
	var sum byte
	for _, b := range block[:tagSize] {
		sum += b
	}
	if checksum := block[4]; sum-checksum != checksum {
		return nil
	}
	return block
}

// mark marks a descriptor of a volume as structure, as far as its tag says that it goes.
func (w *walker) mark(offset int64, descriptor []byte) {
	w.visitor.Structure(offset, offset+min(tagSize+int64(le.Uint16(descriptor[10:])), w.blockSize))
}

// sequence marks and returns the descriptors in an extent, which is a length and a block.
func (w *walker) sequence(extent []byte) [][]byte {
	return w.sequenceAt(int64(le.Uint32(extent[4:]))*w.blockSize, int64(le.Uint32(extent)))
}

func (w *walker) sequenceAt(start, size int64) (descriptors [][]byte) {
	for offset := start; offset < start+min(size, maxSequence*w.blockSize); offset += w.blockSize {
		d := w.read(offset)
		if d == nil {
			break
		}
		w.mark(offset, d)
		descriptors = append(descriptors, d)
		if le.Uint16(d) == terminatorTag {
			break
		}
	}
	return descriptors
}

// markFreeSpaceLists marks the tables and bitmaps in which a partition that can be written lists its free blocks.
func (w *walker) markFreeSpaceLists(partition []byte, start int64) {
	const bitmapHeader = 24
	for at := 56; at < 96; at += 8 {
		offset := start + int64(le.Uint32(partition[at+4:]))*w.blockSize
		d := w.read(offset)
		if le.Uint32(partition[at:]) == 0 || d == nil {
			continue
		}
		w.mark(offset, d)
		if le.Uint16(d) == bitmapTag {
			blocks := min(int64(le.Uint32(partition[192:])), w.data.Size()/w.blockSize)
			w.visitor.Structure(offset, offset+bitmapHeader+(blocks+7)/8)
		}
	}
}

func (w *walker) mapPartitions(logicalVolume []byte, starts map[uint16]int64) error {
	const plainSize, namedSize = 6, 64
	maps := logicalVolume[440:]
	for range le.Uint32(logicalVolume[268:]) {
		switch {
		case len(maps) >= plainSize && maps[0] == 1:
			w.partitions = append(w.partitions, starts[le.Uint16(maps[4:])])
			maps = maps[plainSize:]
		case len(maps) < namedSize || maps[0] != 2:
			return errors.New("its UDF partition map is malformed")
		case bytes.HasPrefix(maps[5:], []byte("*UDF Sparable")):
			return UnsupportedError("a sparable partition")
		case bytes.HasPrefix(maps[5:], []byte("*UDF Virtual")):
			return UnsupportedError("a virtual partition")
		default:
			return UnsupportedError("a metadata partition")
		}
	}
	return nil
}

// An address is a block of a partition.
type address struct {
	block     uint32
	partition uint16
}

// longAddress returns the address in a long allocation descriptor.
func longAddress(descriptor []byte) address {
	return address{le.Uint32(descriptor[4:]), le.Uint16(descriptor[8:])}
}

func (w *walker) offset(a address) (int64, error) {
	if int(a.partition) >= len(w.partitions) {
		return 0, errors.New("it lies in a partition that the volume lacks")
	}
	return w.partitions[a.partition] + int64(a.block)*w.blockSize, nil
}

func (w *walker) fileSet(extent []byte) error {
	start, err := w.offset(longAddress(extent))
	if err != nil {
		return err
	}
	descriptors := w.sequenceAt(start, int64(le.Uint32(extent))+w.blockSize) // a terminator may follow
	if len(descriptors) == 0 || le.Uint16(descriptors[0]) != fileSetTag {
		return errors.New("its UDF file system has no root folder")
	}
	root, systemStreams := descriptors[0][400:], descriptors[0][464:]
	if err := w.entry("", longAddress(root)); err != nil {
		return err
	}
	return w.streams("", systemStreams)
}
