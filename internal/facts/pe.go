package facts

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/malkin-project/malkin/internal/pe"
	"github.com/malkin-project/malkin/result"
)

var peMachines = map[uint16]string{0x14c: "x86", 0x8664: "x86-64", 0x1c0: "arm", 0x1c4: "arm", 0xaa64: "arm64"}

// packerSections are the starts of section names that packers leave, in lower case.
var packerSections = []string{"upx", ".aspack", ".mpress", ".petite", ".themida", ".winlice", ".vmp", ".nsp", ".enigma", "pec2", ".packed", "mew"}

// payloads are marks near the start of an overlay that show the program to be only a wrapper.
var payloads = [][2]string{
	{"NullsoftInst", "an NSIS installer"}, {"zlb\x1a", "an Inno Setup installer"}, {"idska32\x1a", "an Inno Setup installer"},
	{"InstallShield", "an InstallShield installer"}, {"7z\xbc\xaf\x27\x1c", "a self-extracting 7z archive"},
	{"Rar!\x1a\x07", "a self-extracting RAR archive"}, {"PK\x03\x04", "a program that ends in a zip archive"},
	{"MSCF\x00\x00\x00\x00", "a self-extracting cabinet"},
}

func (report *Report) readPE(r *io.SectionReader, depth Depth) {
	f, err := pe.Parse(r, r.Size())
	if err != nil {
		report.warnf("it starts as a Windows program does but has no PE header: it is damaged, cut short or a DOS program")
		return
	}
	report.PE, report.Format = f, "pe"
	report.DLL = f.DLL
	report.Machine = cmp.Or(peMachines[f.Machine], fmt.Sprintf("%#x", f.Machine))
	if at, ok := f.Offset(f.Entry); ok {
		report.Entry = at
	}
	for _, s := range f.Sections {
		report.addSection(s.Name, uint64(s.Offset), uint64(s.Size), r.Size())
	}
	report.findPacking(r, f)
	report.findOverlay(r, f)
	if report.DotNet = f.Directories[pe.DirCLR].Address != 0; report.DotNet {
		report.warnf("it is a .NET program: its imports tell little")
		if !f.HasMetadata() {
			report.warnf("its .NET metadata is damaged or cut short")
		}
	}
	if depth >= Structure {
		report.Libraries = f.Imports()
		report.Imphash = pe.Imphash(report.Libraries)
		for _, library := range report.Libraries {
			entry := result.Import{Library: library.Name, Delayed: library.Delayed}
			for _, function := range library.Functions {
				entry.Functions = append(entry.Functions, function.Name)
			}
			report.Imports = append(report.Imports, entry)
		}
		report.Exports = report.limitNames("exports", f.Exports(maxNames+1))
		report.readAssembly(f)
	}
	for _, damage := range f.Damage {
		report.damaged(damage)
	}
}

func (report *Report) readAssembly(f *pe.File) {
	if !report.DotNet {
		return
	}
	assembly, ok := f.Assembly(maxNames + 1)
	if !ok {
		return
	}
	report.Assembly = &result.Assembly{
		Name:    result.Escape(assembly.Name),
		Version: assembly.Version,
		Module:  result.Escape(assembly.Module),
		Types:   report.limitNames("types", assembly.Types),
	}
}

func (report *Report) findPacking(r *io.SectionReader, f *pe.File) {
	const sample, randomEntropy = 16 << 10, 7.4
	signs := [3]string{}
	sampled := 0
	for _, s := range f.Sections {
		name := result.Escape(s.Name)
		if slices.ContainsFunc(packerSections, func(p string) bool { return strings.HasPrefix(strings.ToLower(name), p) }) {
			signs[0] = cmp.Or(signs[0], "a section is called "+name)
		}
		if s.Flags&pe.Executable == 0 {
			continue
		}
		if s.Flags&pe.Writable != 0 && s.Size == 0 && s.VirtualSize >= 4096 && name != ".textbss" {
			signs[1] = "code is written at run time into the empty section " + name
		}
		if sampled++; sampled <= 4 && s.Size >= 4096 && Entropy(r, s.Offset+max(0, s.Size-sample)/2, min(s.Size, sample)) > randomEntropy {
			signs[2] = "the code in " + name + " is nearly random"
		}
	}
	for _, sign := range signs {
		if sign != "" {
			report.Packing = append(report.Packing, sign)
		}
	}
}

func (report *Report) findOverlay(r *io.SectionReader, f *pe.File) {
	end := f.End()
	if end == r.Size() {
		return
	}
	report.Overlay = &result.Section{Name: "overlay", Offset: end, Size: r.Size() - end}
	start := make([]byte, 512)
	_, _ = r.ReadAt(start, end) // an overlay may be shorter than this
	for _, payload := range payloads {
		if bytes.Contains(start, []byte(payload[0])) {
			report.Wrapper = true
			report.warnf("it is %s: its own bytes say little of what it carries", payload[1])
			return
		}
	}
	if report.Overlay.Size-int64(f.Directories[pe.DirCertificate].Size) > max(end, 1<<20) {
		report.warnf("most of it is an overlay of %s after the last section", humanize.IBytes(uint64(report.Overlay.Size)))
	}
}

// HeadLooksPacked reports whether a file's first bytes show signs of a packer.
func HeadLooksPacked(head []byte) bool {
	// The file is said to be long, so that its sections are not cut off at the end of the head.
	return Read(io.NewSectionReader(bytes.NewReader(head), 0, math.MaxUint32), head, Glance).Packing != nil
}
