package pe

import (
	"fmt"
	"math/bits"
)

// Assembly holds the names in a .NET file's metadata, which ECMA-335 lays out in its partition II.
type Assembly struct {
	Name, Version, Module string
	Types                 []string
}

// metadata returns the offset of a .NET file's metadata, and whether it is all there.
func (f *File) metadata() (int64, bool) {
	at, ok := f.Offset(f.Directories[DirCLR].Address)
	header := f.read(at, 16)
	start, found := f.Offset(le.Uint32(header[8:]))
	return start, ok && found && string(f.read(start, 4)) == "BSJB" && start+int64(le.Uint32(header[12:])) <= f.size
}

// HasMetadata reports whether a .NET file's metadata is all there.
func (f *File) HasMetadata() bool {
	_, ok := f.metadata()
	return ok
}

// streams returns the offset of each of the metadata's streams. Of two with one name, the first counts.
func (f *File) streams(root int64) map[string]int64 {
	const maxStreams = 32
	versionLength := int64(f.readNumber(root+12, 4))
	at := root + 16 + versionLength
	count := f.readNumber(at+2, 2)
	at += 4
	offsets := map[string]int64{}
	for range min(count, maxStreams) {
		name := string(f.readString(at + 8))
		paddedLength := int64(len(name)+4) &^ 3
		if name == "#-" { // the same tables, not optimised
			name = "#~"
		}
		if offsets[name] == 0 {
			offsets[name] = root + int64(f.readNumber(at, 4))
		}
		at += 8 + paddedLength
	}
	return offsets
}

// Assembly reads a .NET file's names, with up to limit of its types.
func (f *File) Assembly(limit int) (a Assembly, ok bool) {
	root, ok := f.metadata()
	if !ok {
		return a, false
	}
	streams := f.streams(root)
	if streams["#~"] == 0 || streams["#Strings"] == 0 {
		return a, false
	}
	t := f.readTables(streams["#~"])
	text := func(table, row, column int) string {
		return string(f.readString(streams["#Strings"] + t.cell(table, row, column)))
	}
	if t.rows[tableModule] > 0 {
		a.Module = text(tableModule, 0, 1)
	}
	if t.rows[tableAssembly] > 0 {
		part := func(column int) int64 { return t.cell(tableAssembly, 0, column) }
		a.Name = text(tableAssembly, 0, 7)
		a.Version = fmt.Sprintf("%d.%d.%d.%d", part(1), part(2), part(3), part(4))
	}
	// The first row is no type: it holds the module's own functions.
	for row := 1; int64(row) < t.rows[tableTypeDef] && row <= limit; row++ {
		name := text(tableTypeDef, row, 1)
		if namespace := text(tableTypeDef, row, 2); namespace != "" {
			name = namespace + "." + name
		}
		a.Types = append(a.Types, name)
	}
	return a, true
}

// The numbers of the metadata tables that are read or pointed to.
const (
	tableModule                 = 0x00
	tableTypeRef                = 0x01
	tableTypeDef                = 0x02
	tableField                  = 0x04
	tableMethod                 = 0x06
	tableParam                  = 0x08
	tableInterfaceImpl          = 0x09
	tableMemberRef              = 0x0a
	tableDeclSecurity           = 0x0e
	tableSignature              = 0x11
	tableEvent                  = 0x14
	tableProperty               = 0x17
	tableModuleRef              = 0x1a
	tableTypeSpec               = 0x1b
	tableAssembly               = 0x20
	tableAssemblyRef            = 0x23
	tableFile                   = 0x26
	tableExportedType           = 0x27
	tableManifestResource       = 0x28
	tableGenericParam           = 0x2a
	tableMethodSpec             = 0x2b
	tableGenericParamConstraint = 0x2c
)

// metadataTables locates the tables up to Assembly. They follow each other with no index, so each one's size matters.
type metadataTables struct {
	file    *File
	rows    [64]int64
	columns [tableAssembly + 1][]int // widths in bytes
	starts  [tableAssembly + 1]int64
}

func (f *File) readTables(at int64) *metadataTables {
	const extraData = 0x40
	t := &metadataTables{file: f}
	heapFlags := f.readNumber(at+6, 1)
	present := f.readNumber(at+8, 8)
	at += 24
	for ; present != 0; present &= present - 1 {
		t.rows[bits.TrailingZeros64(present)] = int64(f.readNumber(at, 4))
		at += 4
	}
	if heapFlags&extraData != 0 {
		at += 4
	}
	t.setColumns(heapFlags)
	for table, columns := range t.columns {
		t.starts[table] = at
		at += t.rows[table] * total(columns)
	}
	return t
}

func total(widths []int) (sum int64) {
	for _, width := range widths {
		sum += int64(width)
	}
	return sum
}

func (t *metadataTables) cell(table, row, column int) int64 {
	columns := t.columns[table]
	at := t.starts[table] + int64(row)*total(columns) + total(columns[:column])
	return int64(t.file.readNumber(at, columns[column]))
}

// indexWidth returns the width of an index into one of some tables, which spends tagBits on saying which.
func (t *metadataTables) indexWidth(tagBits int, tables ...int) int {
	for _, table := range tables {
		if t.rows[table] >= 1<<(16-tagBits) {
			return 4
		}
	}
	return 2
}

func (t *metadataTables) setColumns(heapFlags uint64) {
	heap := func(bit int) int { return 2 << (heapFlags >> bit & 1) }
	text, guid, blob := heap(0), heap(1), heap(2)
	typeDef := t.indexWidth(0, tableTypeDef)
	field := t.indexWidth(0, tableField)
	method := t.indexWidth(0, tableMethod)
	param := t.indexWidth(0, tableParam)
	event := t.indexWidth(0, tableEvent)
	property := t.indexWidth(0, tableProperty)
	anyType := t.indexWidth(2, tableTypeDef, tableTypeRef, tableTypeSpec)
	anyMethod := t.indexWidth(1, tableMethod, tableMemberRef)
	scope := t.indexWidth(2, tableModule, tableModuleRef, tableAssemblyRef, tableTypeRef)
	memberParent := t.indexWidth(3, tableTypeDef, tableTypeRef, tableModuleRef, tableMethod, tableTypeSpec)
	hasAttribute := t.indexWidth(5, tableMethod, tableField, tableTypeRef, tableTypeDef, tableParam, tableInterfaceImpl,
		tableMemberRef, tableModule, tableDeclSecurity, tableProperty, tableEvent, tableSignature, tableModuleRef, tableTypeSpec,
		tableAssembly, tableAssemblyRef, tableFile, tableExportedType, tableManifestResource, tableGenericParam,
		tableGenericParamConstraint, tableMethodSpec)
	t.columns = [...][]int{
		{2, text, guid, guid, guid},             // Module
		{scope, text, text},                     // TypeRef
		{4, text, text, anyType, field, method}, // TypeDef
		{field},                                 // FieldPtr
		{2, text, blob},                         // Field
		{method},                                // MethodPtr
		{4, 2, 2, text, blob, param},            // MethodDef
		{param},                                 // ParamPtr
		{2, 2, text},                            // Param
		{typeDef, anyType},                      // InterfaceImpl
		{memberParent, text, blob},              // MemberRef
		{2, t.indexWidth(2, tableField, tableParam, tableProperty), blob},    // Constant
		{hasAttribute, t.indexWidth(3, tableMethod, tableMemberRef), blob},   // CustomAttribute
		{t.indexWidth(1, tableField, tableParam), blob},                      // FieldMarshal
		{2, t.indexWidth(2, tableTypeDef, tableMethod, tableAssembly), blob}, // DeclSecurity
		{2, 4, typeDef},     // ClassLayout
		{4, field},          // FieldLayout
		{blob},              // StandAloneSig
		{typeDef, event},    // EventMap
		{event},             // EventPtr
		{2, text, anyType},  // Event
		{typeDef, property}, // PropertyMap
		{property},          // PropertyPtr
		{2, text, blob},     // Property
		{2, method, t.indexWidth(1, tableEvent, tableProperty)}, // MethodSemantics
		{typeDef, anyMethod, anyMethod},                         // MethodImpl
		{text},                                                  // ModuleRef
		{blob},                                                  // TypeSpec
		{2, t.indexWidth(1, tableField, tableMethod), text, t.indexWidth(0, tableModuleRef)}, // ImplMap
		{4, field},                           // FieldRVA
		{4, 4},                               // EncLog
		{4},                                  // EncMap
		{4, 2, 2, 2, 2, 4, blob, text, text}, // Assembly
	}
}
