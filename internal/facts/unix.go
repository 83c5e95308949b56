package facts

import (
	"debug/elf"
	"debug/macho"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/result"
)

// maxTables bounds what the standard library's parsers may read of one file, all of which they keep in memory.
const maxTables = 32 << 20

type rationed struct {
	io.ReaderAt
	left int
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if r.left -= len(p); r.left < 0 {
		return 0, errors.New("its tables claim more than 32 MiB")
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func (report *Report) readELF(r *io.SectionReader) {
	report.Format = "elf"
	f, err := elf.NewFile(&rationed{r, maxTables})
	if err != nil {
		report.damaged(err)
		return
	}
	report.Machine = map[elf.Machine]string{elf.EM_386: "x86", elf.EM_X86_64: "x86-64", elf.EM_AARCH64: "arm64"}[f.Machine]
	if report.Machine == "" {
		report.Machine = strings.ToLower(strings.TrimPrefix(f.Machine.String(), "EM_"))
	}
	for _, p := range f.Progs {
		if at := p.Off + f.Entry - p.Vaddr; p.Type == elf.PT_LOAD && f.Entry-p.Vaddr < p.Filesz && at < uint64(r.Size()) {
			report.Entry = int64(at)
		}
	}
	for _, s := range f.Sections {
		if s.Type != elf.SHT_NULL && s.Type != elf.SHT_NOBITS {
			report.addSection(s.Name, s.Offset, s.FileSize, r.Size())
		}
		if s.Type != elf.SHT_PROGBITS && (s.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(s.Name, ".zdebug")) {
			report.damaged("a table of symbols is compressed")
			return
		}
	}
	symbols, err := f.DynamicSymbols()
	libraries, libraryErr := f.ImportedLibraries()
	if err = errors.Join(err, libraryErr); err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		report.damaged(err)
	}
	for _, library := range libraries {
		report.importFrom(library)
	}
	var exports []string
	for _, s := range symbols {
		binding := elf.ST_BIND(s.Info)
		switch {
		case s.Section == elf.SHN_UNDEF && binding == elf.STB_GLOBAL:
			report.importFrom(s.Library, s.Name)
		case s.Section != elf.SHN_UNDEF && s.Section != elf.SHN_ABS && binding != elf.STB_LOCAL:
			exports = append(exports, s.Name)
		}
	}
	report.Exports = report.limitNames("exports", exports)
}

// importFrom records functions under a library, which is "" where the file does not say which.
func (report *Report) importFrom(library string, functions ...string) {
	const maxLibraries = 1024
	library = result.Escape(library)
	at := slices.IndexFunc(report.Imports, func(i result.Import) bool { return i.Library == library })
	if at < 0 {
		if at = len(report.Imports); at == maxLibraries {
			return
		}
		report.Imports = append(report.Imports, result.Import{Library: library, Functions: []string{}})
	}
	for _, name := range functions {
		report.Imports[at].Functions = append(report.Imports[at].Functions, result.Escape(name))
	}
}

func isMachO(start []byte) bool {
	if len(start) < 8 {
		return false
	}
	little, big := binary.LittleEndian.Uint32(start), binary.BigEndian.Uint32(start)
	// A Java class has the fat magic too, followed by a version of 45 or more.
	return little&^1 == macho.Magic32 || big&^1 == macho.Magic32 || big == macho.MagicFat && binary.BigEndian.Uint32(start[4:]) < 45
}

// readMachO reads a thin file, or the first program of a fat one.
func (report *Report) readMachO(r *io.SectionReader) {
	report.Format = "macho"
	var base uint64
	var header [20]byte
	if _, err := r.ReadAt(header[:], 0); err == nil && binary.BigEndian.Uint32(header[:]) == macho.MagicFat {
		base = uint64(binary.BigEndian.Uint32(header[16:]))
	}
	f, err := macho.NewFile(&rationed{io.NewSectionReader(r, int64(base), r.Size()), maxTables})
	if err != nil {
		report.damaged(err)
		return
	}
	report.Machine = map[macho.Cpu]string{macho.Cpu386: "x86", macho.CpuAmd64: "x86-64", macho.CpuArm: "arm", macho.CpuArm64: "arm64"}[f.Cpu]
	for _, s := range f.Sections {
		if s.Offset != 0 {
			report.addSection(s.Seg+","+s.Name, base+uint64(s.Offset), s.Size, r.Size())
		}
	}
	libraries, _ := f.ImportedLibraries() // it never fails
	for _, library := range libraries {
		report.importFrom(library)
	}
	if f.Symtab == nil {
		return
	}
	var exports []string
	for _, s := range f.Symtab.Syms {
		const undefinedExternal, definedExternal = 0x01, 0x0f
		if ordinal := int(s.Desc >> 8); s.Type == undefinedExternal && ordinal >= 1 && ordinal <= len(libraries) {
			report.importFrom(libraries[ordinal-1], s.Name)
		} else if s.Type == undefinedExternal {
			report.importFrom("", s.Name)
		} else if s.Type == definedExternal {
			exports = append(exports, s.Name)
		}
	}
	report.Exports = report.limitNames("exports", exports)
}
