// Package facts reads what a file says about itself: hashes, type, sections, imports, exports and addresses.
package facts

import (
	"bytes"
	"fmt"
	"io"
	"math"

	"github.com/gabriel-vasile/mimetype"

	"github.com/malkin-project/malkin/internal/filetype"
	"github.com/malkin-project/malkin/internal/lnk"
	"github.com/malkin-project/malkin/internal/pe"
	"github.com/malkin-project/malkin/result"
)

// Depth is how much work to spend on a file.
type Depth int

// The depths.
const (
	// Glance reads headers and a few small blocks: enough for the type, the warnings and a shortcut's command line.
	Glance Depth = iota
	// Structure adds the sections with their entropy, the imports, the exports and .NET names.
	Structure
)

// Report is the facts about a file, and what they mean for trusting a verdict on it.
type Report struct {
	result.Facts
	Warnings []string
	// Wrapper is set for an installer or a self-extracting archive, whose overlay is what it carries.
	Wrapper bool
	// PE and Libraries are set for a PE file.
	PE        *pe.File
	Libraries []pe.Library

	detected *mimetype.MIME
}

// maxNames bounds the lists of exports and of .NET types.
const maxNames = 1024

// limitNames returns a list of names, escaped and cut to maxNames.
func (report *Report) limitNames(list string, names []string) []string {
	if len(names) > maxNames {
		names = names[:maxNames]
		report.Truncated = append(report.Truncated, list)
	}
	var escaped []string
	for _, name := range names {
		escaped = append(escaped, result.Escape(name))
	}
	return escaped
}

// Read gathers facts. A broken header is a warning, never an error.
func Read(r *io.SectionReader, start []byte, depth Depth) (report *Report) {
	report = new(Report)
	defer func() {
		if cause := recover(); cause != nil { // debug/elf and debug/macho are not hardened
			report.damaged(cause)
		}
	}()
	report.detected = mimetype.Detect(start)
	report.Type = report.detected.String()
	if container, ok := filetype.Supplement(start); ok {
		report.Type = container.MediaType
	}
	switch {
	case bytes.HasPrefix(start, []byte("MZ")):
		report.readPE(r, depth)
	case bytes.HasPrefix(start, []byte("\x7fELF")):
		if bytes.Contains(start, []byte("UPX!")) {
			report.Packing = []string{"it has UPX's mark"}
		}
		if depth >= Structure {
			report.readELF(r)
		}
	case isMachO(start) && depth >= Structure:
		report.readMachO(r)
	case lnk.Is(start):
		report.readShortcut(r)
	}
	if report.Packing != nil {
		report.warnf("it looks packed (%s): its image shows the packer more than the program", report.Packing[0])
	}
	if depth >= Structure {
		report.measureSections(r)
	}
	return report
}

func (report *Report) warnf(format string, args ...any) {
	report.Warnings = append(report.Warnings, result.Escape(fmt.Sprintf(format, args...)))
}

func (report *Report) damaged(cause any) { report.warnf("its header is damaged: %v", cause) }

func (report *Report) readShortcut(r *io.SectionReader) {
	shortcut, err := lnk.Read(io.NewSectionReader(r, 0, r.Size()))
	report.Shortcut = &shortcut
	if err != nil {
		report.damaged(err)
	}
}

// addSection records the part of a section that the file has.
func (report *Report) addSection(name string, offset, size uint64, fileSize int64) {
	offset = min(offset, uint64(fileSize))
	report.Sections = append(report.Sections, result.Section{
		Name: result.Escape(name), Offset: int64(offset), Size: int64(min(size, uint64(fileSize)-offset)),
	})
}

func (report *Report) measureSections(r *io.SectionReader) {
	left := 2 * r.Size() // sections may overlap, and thousands may each claim the whole file
	for i := range report.Sections {
		s := &report.Sections[i]
		n := min(s.Size, max(left, 4096))
		s.Entropy, left = Entropy(r, s.Offset, n), left-n
	}
	if o := report.Overlay; o != nil {
		o.Entropy = Entropy(r, o.Offset, o.Size)
	}
}

// SectionAt names the part of the file that holds an offset, or returns "".
func (report *Report) SectionAt(offset int64) string {
	first := int64(math.MaxInt64)
	for _, s := range report.Sections {
		if offset >= s.Offset && offset < s.Offset+s.Size {
			return s.Name
		} else if s.Size > 0 {
			first = min(first, s.Offset)
		}
	}
	if report.Overlay != nil && offset >= report.Overlay.Offset {
		return report.Overlay.Name
	} else if report.Format != "" && offset < first {
		return "headers"
	}
	return ""
}

// Entropy returns the Shannon entropy of a range, in bits per byte, to three decimals.
func Entropy(r io.ReaderAt, offset, size int64) float64 {
	var counts [256]int64
	var total float64
	buffer := make([]byte, min(size, 32<<10))
	for end := offset + size; offset < end; offset += int64(len(buffer)) {
		n, _ := r.ReadAt(buffer[:min(int64(len(buffer)), end-offset)], offset) // what cannot be read is left out
		if n == 0 {
			break
		}
		if total += float64(n); bytes.Equal(buffer[1:n], buffer[:n-1]) {
			counts[buffer[0]] += int64(n)
			continue
		}
		countBytes(&counts, buffer[:n])
	}
	entropy := 0.0
	for _, n := range counts {
		if n > 0 {
			entropy += float64(n) / total * math.Log2(total/float64(n))
		}
	}
	return math.Round(entropy*1000) / 1000
}

// countBytes keeps four counts apart, so that a repeated byte does not wait on its own last increment.
func countBytes(counts *[256]int64, p []byte) {
	var rows [4][256]uint32
	for ; len(p) >= 4; p = p[4:] {
		rows[0][p[0]]++
		rows[1][p[1]]++
		rows[2][p[2]]++
		rows[3][p[3]]++
	}
	for _, b := range p {
		counts[b]++
	}
	for b := range counts {
		counts[b] += int64(rows[0][b] + rows[1][b] + rows[2][b] + rows[3][b])
	}
}
