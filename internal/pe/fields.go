package pe

import (
	"fmt"
	"strconv"
	"strings"
)

// Field is a named range of the headers.
type Field struct {
	Name         string
	Offset, Size int64
}

// Each layout lists fields as name:size, in the specification's order. A size of w is 4, or 8 in PE32+; n is 4, or absent in PE32+.
const (
	fileLayout     = "Signature:4 Machine:2 NumberOfSections:2 TimeDateStamp:4 SymbolTable:8 SizeOfOptionalHeader:2 Characteristics:2"
	optionalLayout = "Magic:2 LinkerVersion:2 SizeOfCode:4 SizeOfInitializedData:4 SizeOfUninitializedData:4 AddressOfEntryPoint:4 " +
		"BaseOfCode:4 BaseOfData:n ImageBase:w SectionAlignment:4 FileAlignment:4 OperatingSystemVersion:4 ImageVersion:4 " +
		"SubsystemVersion:4 Win32VersionValue:4 SizeOfImage:4 SizeOfHeaders:4 CheckSum:4 Subsystem:2 DllCharacteristics:2 " +
		"SizeOfStackReserve:w SizeOfStackCommit:w SizeOfHeapReserve:w SizeOfHeapCommit:w LoaderFlags:4 NumberOfRvaAndSizes:4"
	directoryLayout = "Export:8 Import:8 Resource:8 Exception:8 Certificate:8 BaseRelocation:8 Debug:8 Architecture:8 " +
		"GlobalPtr:8 TLS:8 LoadConfig:8 BoundImport:8 IAT:8 DelayImport:8 CLR:8 Reserved:8"
	sectionLayout = "Name:8 VirtualSize:4 VirtualAddress:4 SizeOfRawData:4 PointerToRawData:4 Relocations:12 Characteristics:4"
)

// Fields names the headers' fields that start before limit.
func (f *File) Fields(limit int64) []Field {
	fields := []Field{{"DOSHeader", 0, min(64, f.headerAt)}}
	if f.headerAt > 64 {
		fields = append(fields, Field{"DOSStub", 64, f.headerAt - 64})
	}
	at := f.headerAt
	add := func(prefix, layout string) {
		for entry := range strings.FieldsSeq(layout) {
			name, text, _ := strings.Cut(entry, ":")
			size, err := strconv.ParseInt(text, 10, 64)
			if err != nil && f.Wide {
				size = map[string]int64{"w": 8, "n": 0}[text]
			} else if err != nil {
				size = 4
			}
			if size > 0 && at < limit {
				fields = append(fields, Field{prefix + name, at, size})
			}
			at += size
		}
	}
	add("FileHeader.", fileLayout)
	add("OptionalHeader.", optionalLayout)
	add("DataDirectory.", directoryLayout)
	at = f.sectionsAt
	for _, s := range f.Sections {
		add(fmt.Sprintf("Section[%s].", s.Name), sectionLayout)
	}
	return fields
}
