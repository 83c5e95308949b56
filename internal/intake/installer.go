package intake

import (
	"bytes"
	"io"
	"slices"

	"github.com/malkin-project/malkin/internal/filetype"
	"github.com/malkin-project/malkin/internal/pe"
)

// installerStarts are the marks with which an installer's overlay starts, other than those that package filetype knows.
var installerStarts = []struct{ name, mark string }{
	{"Inno Setup", "Inno Setup Setup Data ("},
	{"InstallShield", "InstallShield\x00"},
	{"InstallShield", "ISSetupStream\x00"},
	{"Setup Factory", "\xe0\xe1\xe2\xe3\xe4\xe5\xe6"},
	{"Setup Factory", "\xe0\xe0\xe1\xe1\xe2\xe2\xe3\xe3"},
	{"Clickteam", "wwgT)H"},
	{"Smart Install Maker", "Smart Install Maker v"},
}

// installerEnds are the marks that an installer has near the end of its overlay.
var installerEnds = []struct{ name, mark string }{
	{"Advanced Installer", "ADVINSTSFX"},
	{"Qt Installer Framework", "\xf8\x68\xd6\x99\x1c\x0a\x63\xc2"},
	{"InstallBuilder", "CFS0002"},
}

const pyInstallerMark = "MEI\x0c\x0b\x0a\x0b\x0e"

// recogniseInstaller returns the format of a program that carries files in a form which [recogniseCarrier] does not look for.
func recogniseInstaller(start []byte, data *io.SectionReader) *format {
	name := installerName(start, data)
	if name == "" || slices.Contains([]string{"zip", "7z", "rar", "cab"}, name) {
		return nil
	}
	return &format{name: name, list: func(a *archive) error {
		a.file.Package = true
		if slices.ContainsFunc(formats(), func(f format) bool { return f.name == name }) {
			a.claim(0, overlayStart(start, data)) // and the overlay is opened as stray bytes are
			return nil
		}
		// An installer may store an archive as it is.
		if carrier := recogniseCarrier(start, data); carrier != nil {
			if err := carrier.list(a); a.mustStop(err) {
				return err
			}
		}
		return unopenedError("it is a program that carries files in the " + name + " format")
	}}
}

// installerWindow is how much of the start and of the end of an overlay is searched.
const installerWindow = 4096

func installerName(start []byte, data *io.SectionReader) string {
	overlay := overlayStart(start, data)
	isELF := hasAt(start, 0, "\x7fELF")
	switch {
	case overlay == 0:
		return ""
	case data.Size()-overlay >= minContainer:
		if name := installerAt(data, overlay); name != "" {
			return name
		}
	case !isELF: // in an ELF file, PyInstaller's archive is the last section
		return ""
	}
	end := signatureStart(data)
	last := peek(data, max(end-installerWindow, 0), int(min(end, installerWindow)))
	// PyInstaller's mark is followed by four numbers and the name of Python's library.
	if _, rest, _ := bytes.Cut(last, []byte(pyInstallerMark)); hasAt(rest, 16, "libpython") || hasAt(rest, 16, "python") {
		return "PyInstaller"
	}
	last = last[len(last)-int(min(max(end-overlay, 0), int64(len(last)))):]
	for _, installer := range installerEnds {
		if bytes.Contains(last, []byte(installer.mark)) {
			return installer.name
		}
	}
	return ""
}

// installerAt names what an overlay starts with, after any padding.
func installerAt(data *io.SectionReader, overlay int64) string {
	content, _ := skipAny(section(data, 0, overlay+installerWindow), overlay, "\x00") // an error comes again when the file is read
	// Some formats start with zeros, at a multiple of 512.
	for _, offset := range slices.Compact([]int64{content, max(content&^511, overlay)}) {
		first := peek(data, offset, startSize)
		if known, ok := filetype.Container(first); ok {
			return known.Name
		}
		if hasAt(first, 0, "\x1f\x8b\x08") {
			return "gzip"
		}
		for _, installer := range installerStarts {
			if hasAt(first, 0, installer.mark) {
				return installer.name
			}
		}
	}
	return ""
}

// signatureStart returns the offset of the Authenticode signature that a program ends with, or else its size.
func signatureStart(data *io.SectionReader) int64 {
	if program, err := pe.Parse(data, data.Size()); err == nil {
		signature := program.Directories[pe.DirCertificate]
		if at := int64(signature.Address); at+int64(signature.Size) == data.Size() {
			return at
		}
	}
	return data.Size()
}
