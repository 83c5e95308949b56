package upx

import (
	"cmp"
	"errors"
	"slices"
)

var errTables = errors.New("its imports, relocations, exports or resources are damaged or altered")

// A packedImage is the packed file, by relative addresses.
type packedImage struct {
	header peHeader
	file   buffer
}

// at returns the rest of the section that holds an address.
func (p packedImage) at(address int64) buffer {
	for i := range p.header.sectionCount() {
		if s := p.header.section(i); address >= s.address && address < s.address+s.size {
			return p.file.slice(s.offset, s.size).from(address - s.address)
		}
	}
	return nil
}

// restoreTables puts back what packing took out of the image. Each step takes its own notes, so their order is fixed.
func (m *image) restoreTables(packed packedImage) error {
	const flagsAt, relocationsStripped, checksumAt = 22, 1, 88
	h := m.header
	if packed.header.u16(flagsAt)&relocationsStripped != 0 {
		h.setNumber(flagsAt, 2, h.u16(flagsAt)|relocationsStripped)
		clear(h.directory(relocationDirectory))
	}
	err := cmp.Or(m.restoreImports(packed), m.restoreRelocations(), m.restoreExports(packed), m.restoreResources(packed))
	for _, lost := range []int64{debugDirectory, boundImportDirectory, addressDirectory} {
		clear(h.directory(lost))
	}
	h.setNumber(checksumAt, 4, 0)
	return err
}

// note takes the next number from the notes.
func (m *image) note(size int64) int64 {
	n := m.notes.number(0, size)
	m.notes = m.notes.from(size)
	return n
}

type importedLibrary struct {
	name      buffer
	addresses int64 // the relative address of its part of the import address table
	functions []importedFunction
}

// An importedFunction has a name, or else an ordinal.
type importedFunction struct {
	name    buffer
	ordinal int64
}

// readImports reads the compact list of imports. The libraries' names stay in the packed file's own import table.
func (m *image) readImports(list, packedTable buffer) (libraries []importedLibrary, err error) {
	const byName, byOrdinal = 1, 0xff
	const maxLibraries, maxFunctions = 1 << 12, 1 << 17
	functions := 0
	for at := int64(0); list.u32(at) != 0; at++ {
		library := importedLibrary{name: packedTable.text(list.u32(at)), addresses: m.base + list.u32(at+4)}
		if library.name == nil || len(libraries) == maxLibraries {
			return nil, errTables
		}
		for at += 8; list.u8(at) != 0; functions++ {
			var f importedFunction
			switch list.u8(at) {
			case byName:
				f.name = list.text(at + 1)
				at += 1 + int64(len(f.name))
			case byOrdinal:
				f.ordinal = list.u16(at + 1)
				at += 3
			default: // an ordinal that the packed file imports itself
				f.ordinal = packedTable.u16(list.u32(at + 1))
				at += 5
			}
			if functions == maxFunctions {
				return nil, errTables
			}
			library.functions = append(library.functions, f)
		}
		libraries = append(libraries, library)
	}
	return libraries, nil
}

func (m *image) restoreImports(packed packedImage) error {
	const descriptorSize, nameAt, addressesAt, hintSize = 20, 12, 16, 2
	directory := m.header.directory(importDirectory)
	if directory.u32(0) == 0 || directory.u32(4) <= descriptorSize {
		return nil
	}
	list := m.bytes.from(m.note(4))
	// If the names lay together, they were cleared with all that pointed to them. Otherwise the pointers are still there.
	nextLibrary := m.note(4)
	together := nextLibrary != 0
	libraries, err := m.readImports(list, packed.at(packed.header.directory(importDirectory).u32(0)))
	if err != nil {
		return err
	}
	var librariesSize int64
	for _, library := range libraries {
		librariesSize += int64(len(library.name))
	}
	nextFunction := nextLibrary + roundUp(librariesSize, 2)

	pointerSize := m.header.pointerSize()
	for i, library := range libraries {
		descriptor := m.at(directory.u32(0) + int64(i)*descriptorSize)
		if together {
			descriptor.setNumber(nameAt, 4, nextLibrary)
			nextLibrary += int64(len(library.name))
		}
		copy(m.at(descriptor.u32(nameAt)), library.name)
		descriptor.setNumber(addressesAt, 4, library.addresses)
		slot := m.at(library.addresses)
		for _, f := range library.functions {
			if f.name == nil {
				slot.setNumber(0, pointerSize, f.ordinal|1<<(8*pointerSize-1))
			} else if together {
				slot.setNumber(0, pointerSize, nextFunction)
				nextFunction += (hintSize + int64(len(f.name))) &^ 1 // a name's zero may be the next one's hint
			}
			copy(m.at(slot.u32(0)+hintSize), f.name)
			slot = slot.from(pointerSize)
		}
		slot.setNumber(0, pointerSize, 0)
	}
	return nil
}

// restoreRelocations reads a list of the steps from one pointer to the next. Each pointer was made big-endian, and relative to the image.
func (m *image) restoreRelocations() error {
	const blockHeaderSize, pageSize, longStep = 8, 0x1000, 0xf0
	directory := m.header.directory(relocationDirectory)
	if directory.u32(0) == 0 || directory.u32(4) == 0 {
		return nil
	}
	table := m.at(directory.u32(0))
	if directory.u32(4) == blockHeaderSize {
		table.setNumber(4, 4, blockHeaderSize)
		return nil
	}
	listAt := m.note(4)
	m.note(1) // which kinds of 16-bit relocation follow the list
	list := m.bytes.from(listAt)
	pointerSize := m.header.pointerSize()
	imageStart := m.header.imageBase() + m.base
	kind := int64(3)
	if pointerSize == 8 {
		kind = 10
	}

	var block, end int64 // in the table
	offset, page := int64(-4), int64(-1)
	for at := int64(0); list.u8(at) != 0; at++ {
		step := list.u8(at)
		if step >= longStep {
			step = (step-longStep)<<16 | list.u16(at+1)
			at += 2
		}
		if step == 0 {
			step = list.u32(at + 1)
			at += 4
		}
		offset += step
		pointer := m.bytes.slice(offset, pointerSize)
		if step < 4 || int64(len(pointer)) < pointerSize {
			return errTables
		}
		slices.Reverse(pointer)
		pointer.setNumber(0, pointerSize, pointer.number(0, pointerSize)+imageStart)

		address := m.base + offset
		if address/pageSize != page {
			page = address / pageSize
			block = roundUp(end, 4)
			end = block + blockHeaderSize
			table.setNumber(block, 4, page*pageSize)
		}
		table.setNumber(end, 2, kind<<12|address%pageSize)
		end += 2
		table.setNumber(block+4, 4, roundUp(end, 4)-block)
	}
	directory.setNumber(4, 4, roundUp(end, 4))
	return nil
}

// restoreExports moves the export table back from the packed file.
func (m *image) restoreExports(packed packedImage) error {
	original, moved := m.header.directory(exportDirectory), packed.header.directory(exportDirectory)
	from, to, size := moved.u32(0), original.u32(0), moved.u32(4)
	if original.u32(4) == 0 || size == 0 || from == to {
		return nil
	}
	source := packed.at(from).slice(0, size)
	if len(source) == 0 {
		return errTables
	}
	table := m.at(to).slice(0, size)
	copy(table, source)
	rebase := func(pointers buffer) {
		for at := int64(0); at < int64(len(pointers)); at += 4 {
			if address := pointers.u32(at); address >= from && address < from+size {
				pointers.setNumber(at, 4, address-from+to)
			}
		}
	}
	rebase(table.slice(source.u32(28)-from, 4*source.u32(20))) // functions, of which forwarded ones point to names
	rebase(table.slice(source.u32(32)-from, 4*source.u32(24))) // names
	rebase(table.slice(12, 4))                                 // the library's name
	rebase(table.slice(28, 12))                                // the three lists
	return nil
}

// A resourceWalk moves back the resources that Windows reads from the packed file, such as its icon.
// Each of them follows its original address.
type resourceWalk struct {
	image   *image
	address int64  // of the packed file's tree
	tree    buffer // which is changed to give the original addresses
	size    int64  // of the tree, without the resources
	icons   int64  // how many the first group had
	budget  int64  // bytes to visit, as a tree may have loops
}

func (m *image) restoreResources(packed packedImage) error {
	original, moved := m.header.directory(resourceDirectory), packed.header.directory(resourceDirectory)
	if original.u32(4) == 0 || moved.u32(4) == 0 {
		return nil
	}
	w := &resourceWalk{image: m, address: moved.u32(0), tree: packed.at(moved.u32(0)), icons: m.note(2)}
	w.budget = 2 * int64(len(w.tree))
	w.directory(0, 0, 0)
	if w.budget < 0 {
		return errTables
	}
	if place := m.at(original.u32(0)); place.u32(12) == 0 { // the original tree was cleared
		copy(place, w.tree.slice(0, w.size))
	}
	return nil
}

// visit notes a part of the tree.
func (w *resourceWalk) visit(at, size int64) {
	w.size = max(w.size, at+size)
	w.budget -= size
}

func (w *resourceWalk) directory(at int64, depth int, kind int64) {
	const headerSize, entrySize, isOffset, maxDepth = 16, 8, 1 << 31, 2
	entries := w.tree.u16(at+12) + w.tree.u16(at+14)
	w.visit(at, headerSize+entries*entrySize)
	for i := int64(0); i < entries && w.budget >= 0; i++ {
		entry := w.tree.from(at + headerSize + i*entrySize)
		name, target := entry.u32(0), entry.u32(4)
		if depth == 0 {
			kind = name
		}
		if name >= isOffset {
			w.visit(name-isOffset, 2+2*w.tree.u16(name-isOffset))
		}
		if target < isOffset {
			w.resource(target, kind)
		} else if depth < maxDepth {
			w.directory(target-isOffset, depth+1, kind)
		}
	}
}

func (w *resourceWalk) resource(at, kind int64) {
	const entrySize, iconGroup = 16, 14
	w.visit(at, entrySize)
	offset := w.tree.u32(at) - w.address
	if offset <= 0 { // it was compressed in its place
		return
	}
	address := w.tree.u32(offset - 4)
	place := w.image.at(address)
	w.budget -= int64(copy(place, w.tree.slice(offset, w.tree.u32(at+4))))
	w.tree.setNumber(at, 4, address)
	if kind == iconGroup && w.icons > 0 {
		place.setNumber(4, 2, w.icons)
		w.icons = 0
	}
}
