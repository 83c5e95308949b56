package intake

import (
	"bytes"
	"io"

	"github.com/malkin-project/malkin/internal/intake/cab"
	"github.com/malkin-project/malkin/internal/intake/outlook"
)

// A format is a kind of container. To add one, write its list function in a file of its own, and give it a line in [formats].
type format struct {
	name string
	// matches is given a file's first bytes, and all of it.
	matches func(start []byte, data io.ReaderAt) bool
	// list hands each member to [archive.member], and claims the bytes that it has accounted for:
	// whatever it does not claim is scanned as stray bytes. It reserves a decompressor's memory before it makes one.
	// A format without a list is recognised, but cannot be opened.
	list func(*archive) error
}

// formats are tried in order. It is a function because listing a container leads back to it.
func formats() []format {
	return []format{
		{"upx", isUPX, listUPX},
		{"zip", magic(0, zipLocalMagic, zipDescriptorMagic+zipLocalMagic, zipCentralMagic, zipEndMagic), listZip},
		{"7z", magic(0, sevenZipMagic), listSevenZip},
		{"rar", magic(0, rarMagic), listRAR},
		compressed("gzip", codec{isGzip, openGzip}),
		compressed("bzip2", codec{isBzip2, openBzip2}),
		compressed("xz", codec{isXZ, openXZ}),
		compressed("zstd", codec{isZstd, openZstd}),
		compressed("lz4", codec{isLZ4, openLZ4}),
		compressed("lzip", codec{isLzip, openLzip}),
		{"tar", isTar, listTar},
		{"cpio", isCpio, listCpio},
		{"cart", magic(0, cartMagic), listCart},
		compressed("lzma", codec{isLZMA, openLZMA}),
		compressed("zlib", codec{isZlib, openZlib}),
		{"msg", isCompound(compoundMessage), listMSG},
		{"tnef", magic(0, outlook.TNEFMagic), listTNEF},
		{"msi", isCompound(compoundInstaller), listMSI},
		{"office", isOfficeWithObjects, listOffice},
		{"bup", isCompound(compoundQuarantine), listQuarantine},
		{"compound", isCompound(compoundOther), listCompound},
		{"rtf", isRTFWithObjects, listRTF},
		{"onenote", isOneNoteWithFiles, listOneNote},
		{"onenote-online", magic(oneNoteFormatAt, oneNotePackaged), nil},
		{"cab", magic(0, cab.Magic), listCab},
		{"vhd", magic(0, vhdMagic+"\x00"), listVHD},
		{"iso", isDiscImage, listISO},
		{"fat", isFAT, listDisk},
		{"disk", isPartitioned, listDisk},
		{"mail", isMail, listMail},
		{"uuencode", isUUEncoded, listUUEncoded},
		{"pdf", isPDFWithAttachments, listPDF},
		{"base64", isTextWithBase64, listBase64},
	}
}

// magic matches a file that has one of the signatures at the offset.
func magic(offset int, signatures ...string) func([]byte, io.ReaderAt) bool {
	return func(start []byte, _ io.ReaderAt) bool {
		for _, signature := range signatures {
			if hasAt(start, offset, signature) {
				return true
			}
		}
		return false
	}
}

// recognise returns the format of a container, or nil. A program that ends in an archive is left to [recogniseCarrier].
func recognise(start []byte, data *io.SectionReader) *format {
	if f := recogniseByEnd(start, data); f != nil {
		return f
	}
	for _, f := range formats() {
		if f.matches(start, data) {
			return &f
		}
	}
	return recogniseUnopened(start, data)
}

// IsProgram reports whether a file that starts with these bytes is a PE or ELF file.
func IsProgram(start []byte) bool {
	return bytes.HasPrefix(start, []byte("MZ")) || bytes.HasPrefix(start, []byte("\x7fELF"))
}

// startsFile reports whether data starts as a program or a container does.
func startsFile(data *io.SectionReader) bool {
	start := peek(data, 0, startSize)
	return IsProgram(start) || recognise(start, data) != nil
}
