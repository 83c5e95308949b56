package behaviour

import (
	"bytes"
	"context"
	"io"
	"strings"
	"unicode"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"

	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/table"
)

const (
	// maxRead is how much of a file is searched for evidence.
	maxRead      = 16 << 20
	instructions = 40
)

// standsForMembers reports whether a file's members are judged in its place. A program that carries an archive, or could not be unpacked, is judged itself.
func standsForMembers(f *intake.File) bool {
	return f.Container != "" && f.Container != intake.Carrier && (f.Err == nil || !f.IsPacked())
}

// FromFile takes a text file as code, and from any other its imports, notable strings and entry point.
func FromFile(ctx context.Context, f *intake.File) *Sample {
	s := &Sample{ID: f.Name, Truth: Abstained, Partial: f.Size > maxRead}
	if !f.Readable() || f.Size == 0 || standsForMembers(f) {
		s.Err = f.Err
		return s
	}
	data := f.Reader(ctx)
	content := make([]byte, min(f.Size, maxRead))
	if _, s.Err = io.ReadFull(data, content); s.Err != nil {
		return s
	}
	start, _ := io.ReadAll(table.Text(bytes.NewReader(f.Start))) // from memory
	if !intake.IsProgram(f.Start) && !bytes.Contains(start, []byte{0}) {
		content, s.Err = io.ReadAll(table.Text(bytes.NewReader(content)))
		s.Code = string(content)
		return s
	}
	report, seen := facts.Read(data, f.Start, facts.Structure), map[string]bool{}
	for _, library := range report.Imports {
		for _, function := range library.Functions {
			if seen[function] = true; strings.HasPrefix(function, "ord") {
				function = library.Library + "!" + function
			}
			s.Imports = append(s.Imports, function)
		}
	}
	for _, text := range facts.Strings(content, 6) {
		if !seen[text] && readable(text) {
			seen[text], s.Strings = true, append(s.Strings, text)
		}
	}
	if report.Entry > 0 {
		code := make([]byte, 15*instructions)
		n, _ := data.ReadAt(code, report.Entry) // the file may end first
		s.Disassembly = disassemble(code[:n], report.Machine)
	}
	return s
}

// readable tells words and paths from machine code that happens to be printable.
func readable(text string) bool {
	letters, vowels := 0, 0
	for _, r := range text {
		if unicode.IsLetter(r) || strings.ContainsRune(` ./\:_`, r) {
			letters++
		}
		if strings.ContainsRune("aeiou", r) {
			vowels++
		}
	}
	return len(text) >= 20 || 4*letters >= 3*len(text) && vowels > 0
}

func disassemble(code []byte, machine string) (lines []string) {
	mode := map[string]int{"x86": 32, "x86-64": 64}[machine]
	for len(code) >= 4 && len(lines) < instructions {
		if in, err := x86asm.Decode(code, mode); err == nil && in.Len > 0 {
			lines, code = append(lines, x86asm.IntelSyntax(in, 0, nil)), code[in.Len:]
		} else if mode != 0 && bytes.HasPrefix(code, []byte("\xf3\x0f\x1e")) {
			lines, code = append(lines, "endbr"), code[4:]
		} else if in, err := arm64asm.Decode(code); err == nil && machine == "arm64" {
			lines, code = append(lines, arm64asm.GNUSyntax(in)), code[4:]
		} else {
			break
		}
	}
	return lines
}
