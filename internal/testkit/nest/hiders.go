package nest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

const (
	zipEndSize = 22
	// maxField is the most that fits a field with a 16-bit length. A larger file is hidden another way.
	maxField = math.MaxUint16 - 64
)

// zipDirectoryAt is for a zip with no comment.
func zipDirectoryAt(z []byte) int { return int(le.Uint32(z[len(z)-zipEndSize+16:])) }

// beforeZipDirectory puts bytes between a zip's last entry and its directory.
func beforeZipDirectory(z, inserted []byte) []byte {
	at := zipDirectoryAt(z)
	le.PutUint32(z[len(z)-zipEndSize+16:], uint32(at+len(inserted)))
	return slices.Concat(z[:at], inserted, z[at:])
}

func unlistedInZip(hidden []byte, honest Member) []byte {
	other := Zip(Member{"unlisted", hidden})
	return beforeZipDirectory(Zip(honest), other[:zipDirectoryAt(other)])
}

func inSigningBlock(hidden []byte, honest Member) []byte {
	pair := slices.Concat(le.AppendUint64(nil, uint64(4+len(hidden))), []byte("mine"), hidden)
	size := le.AppendUint64(nil, uint64(len(pair)+24))
	return beforeZipDirectory(Zip(honest), slices.Concat(size, pair, size, []byte("APK Sig Block 42")))
}

func afterDeflate(hidden []byte, honest Member) []byte {
	var packed bytes.Buffer
	writeAll(kit.Must(flate.NewWriter(&packed, flate.BestSpeed)), honest.Data)
	packed.Write(hidden)
	h := &zip.FileHeader{
		Name:               fileName(honest.Name),
		Method:             zip.Deflate,
		CRC32:              crc32.ChecksumIEEE(honest.Data),
		CompressedSize64:   uint64(packed.Len()),
		UncompressedSize64: uint64(len(honest.Data)),
	}
	return writeZip(func(z *zip.Writer) { kit.Must(kit.Must(z.CreateRaw(h)).Write(packed.Bytes())) })
}

func inZipFolder(hidden []byte, honest Member) []byte {
	const name = "folder?" // the writer refuses data for a name that ends in a slash
	z := writeZip(func(z *zip.Writer) {
		addToZip(z, &zip.FileHeader{Name: fileName(honest.Name)}, honest.Data)
		kit.Must(kit.Must(z.CreateRaw(&zip.FileHeader{Name: name, CompressedSize64: uint64(len(hidden))})).Write(hidden))
	})
	directory := zipDirectoryAt(z)
	z[directory-len(hidden)-1] = '/'
	z[len(z)-zipEndSize-1] = '/'
	return z
}

func inZipComment(hidden []byte, honest Member) []byte {
	if len(hidden) > maxField {
		return unlistedInZip(hidden, honest)
	}
	return writeZip(func(z *zip.Writer) {
		addToZip(z, &zip.FileHeader{Name: fileName(honest.Name)}, honest.Data)
		kit.Check(z.SetComment(string(hidden)))
	})
}

func extraField(data []byte) []byte {
	return append(le.AppendUint16([]byte("Xx"), uint16(len(data))), data...)
}

func inZipExtra(hidden []byte, honest Member) []byte {
	if len(hidden) > maxField {
		return afterDeflate(hidden, honest)
	}
	return writeZip(func(z *zip.Writer) {
		addToZip(z, &zip.FileHeader{Name: fileName(honest.Name), Extra: extraField(hidden)}, honest.Data)
	})
}

func inGzipExtra(hidden []byte, honest Member) []byte {
	if len(hidden) > maxField {
		return inSkippableFrame(hidden, honest)
	}
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	w.Extra = extraField(hidden)
	writeAll(w, honest.Data)
	return b.Bytes()
}

func inSkippableFrame(hidden []byte, honest Member) []byte {
	return slices.Concat(Zstd(honest.Data), le.AppendUint32([]byte("\x50\x2a\x4d\x18"), uint32(len(hidden))), hidden)
}

func inTarFolder(hidden []byte, honest Member) []byte {
	const checksumAt, kindAt = 148, 156
	t := Tar(Member{"folder", hidden}, honest)
	t[kindAt] = tar.TypeDir
	copy(t[checksumAt:], "        ")
	sum := 0
	for _, b := range t[:512] {
		sum += int(b)
	}
	copy(t[checksumAt:], fmt.Sprintf("%06o\x00", sum))
	return t
}

func inPAXRecord(hidden []byte, honest Member) []byte {
	const maxRecord = 1<<20 - 1024 // archive/tar's limit
	if len(hidden) > maxRecord {
		return inTarFolder(hidden, honest)
	}
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	records := map[string]string{"SCHILY.xattr.user.note": string(hidden)}
	kit.Check(w.WriteHeader(&tar.Header{Name: "a", Size: int64(len(honest.Data)), PAXRecords: records}))
	writeAll(w, honest.Data)
	return b.Bytes()
}

func inPreamble(hidden []byte, honest Member) []byte {
	return mailOf(hidden, mailPart("Content-Type: application/octet-stream", honest.Data))
}

func inInlinePart(hidden []byte, honest Member) []byte {
	return mailOf(nil, mailPart("Content-Type: application/octet-stream", honest.Data), mailPart("Content-Type: text/html", hidden))
}
