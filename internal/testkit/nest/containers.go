package nest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

var le = binary.LittleEndian

func writeAll(w io.WriteCloser, data []byte) {
	kit.Must(w.Write(data))
	kit.Check(w.Close())
}

// Gzip compresses data.
func Gzip(data []byte) []byte {
	var b bytes.Buffer
	writeAll(gzip.NewWriter(&b), data)
	return b.Bytes()
}

// XZ compresses data.
func XZ(data []byte) []byte {
	var b bytes.Buffer
	writeAll(kit.Must(xz.WriterConfig{DictCap: 64 << 10}.NewWriter(&b)), data)
	return b.Bytes()
}

// Zstd compresses data.
func Zstd(data []byte) []byte {
	var b bytes.Buffer
	writeAll(kit.Must(zstd.NewWriter(&b, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(128<<10))), data)
	return b.Bytes()
}

// fileName keeps a name from marking a folder, for writers that then refuse its content.
func fileName(name string) string {
	if strings.HasSuffix(name, "/") {
		return name + "."
	}
	return name
}

// Zip deflates the members.
func Zip(members ...Member) []byte { return zipWith(zip.Deflate, members) }

// StoredZip holds the members uncompressed.
func StoredZip(members ...Member) []byte { return zipWith(zip.Store, members) }

func zipWith(method uint16, members []Member) []byte {
	return writeZip(func(z *zip.Writer) {
		for _, m := range members {
			addToZip(z, &zip.FileHeader{Name: fileName(m.Name), Method: method}, m.Data)
		}
	})
}

func writeZip(fill func(*zip.Writer)) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	fill(z)
	kit.Check(z.Close())
	return b.Bytes()
}

func addToZip(z *zip.Writer, h *zip.FileHeader, data []byte) {
	kit.Must(kit.Must(z.CreateHeader(h)).Write(data))
}

// Tar holds the members.
func Tar(members ...Member) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, m := range members {
		kit.Check(w.WriteHeader(&tar.Header{Name: fileName(m.Name), Size: int64(len(m.Data)), Typeflag: tar.TypeReg}))
		kit.Must(w.Write(m.Data))
	}
	kit.Check(w.Close())
	return b.Bytes()
}

// RAR is a made-up RAR 4 archive of stored members, since no free program writes the format.
func RAR(members ...Member) []byte {
	block := func(kind byte, flags uint16, body []byte) []byte {
		b := le.AppendUint16([]byte{kind}, flags)
		b = le.AppendUint16(b, uint16(7+len(body)))
		b = append(b, body...)
		return append(le.AppendUint16(nil, uint16(crc32.ChecksumIEEE(b))), b...)
	}
	out := append([]byte("Rar!\x1a\x07\x00"), block(0x73, 0, make([]byte, 6))...)
	for _, m := range members {
		file := le.AppendUint32(nil, uint32(len(m.Data))) // packed
		file = le.AppendUint32(file, uint32(len(m.Data)))
		file = append(file, 2) // Windows
		file = le.AppendUint32(file, crc32.ChecksumIEEE(m.Data))
		file = append(file, 0, 0, 0x21, 0, 20, 0x30) // time, version, stored
		file = le.AppendUint16(file, uint16(len(m.Name)))
		file = le.AppendUint32(file, 0x20) // attributes
		out = slices.Concat(out, block(0x74, 0x8000, append(file, m.Name...)), m.Data)
	}
	return append(out, block(0x7b, 0, nil)...)
}

// SevenZip is a made-up 7z archive of stored members.
func SevenZip(members ...Member) []byte {
	number := func(n int) []byte { return le.AppendUint64([]byte{0xff}, uint64(n)) }
	var body, sizes, folders, names []byte
	for _, m := range members {
		body = append(body, m.Data...)
		sizes = append(sizes, number(len(m.Data))...)
		folders = append(folders, 1, 1, 0) // one coder, which copies
		for _, unit := range utf16.Encode([]rune(m.Name + "\x00")) {
			names = le.AppendUint16(names, unit)
		}
	}
	count := number(len(members))
	return SevenZipWithHeader(body, slices.Concat(
		[]byte{1, 4},                                     // the header, and its streams
		[]byte{6, 0}, count, []byte{9}, sizes, []byte{0}, // packed
		[]byte{7, 0xb}, count, []byte{0}, folders, []byte{0xc}, sizes, []byte{0}, // unpacked
		[]byte{8, 0, 0}, // one member in each
		[]byte{5}, count, []byte{0x11}, number(1+len(names)), []byte{0}, names, []byte{0, 0},
	))
}

// SevenZipWithHeader puts the right checksums on any body and header.
func SevenZipWithHeader(body, header []byte) []byte {
	pointer := le.AppendUint64(nil, uint64(len(body)))
	pointer = le.AppendUint64(pointer, uint64(len(header)))
	pointer = le.AppendUint32(pointer, crc32.ChecksumIEEE(header))
	start := le.AppendUint32([]byte("7z\xbc\xaf\x27\x1c\x00\x04"), crc32.ChecksumIEEE(pointer))
	return slices.Concat(start, pointer, body, header)
}

// ISO is a made-up disc image of a few members in one folder, with only the fields that lead to them.
func ISO(members ...Member) []byte {
	const sector, volumeAt, rootAt = 2048, 16, 18
	record := func(name string, at, size int, flags byte) []byte {
		r := append(make([]byte, 33), name...)
		r[0], r[25], r[32] = byte(len(r)), flags, byte(len(name))
		le.PutUint32(r[2:], uint32(at))
		le.PutUint32(r[10:], uint32(size))
		return r
	}
	image := make([]byte, (rootAt+1)*sector)
	copy(image[volumeAt*sector:], "\x01CD001\x01")
	copy(image[volumeAt*sector+156:], record("\x00", rootAt, sector, 2))
	copy(image[(volumeAt+1)*sector:], "\xffCD001\x01")
	var root []byte
	for _, m := range members {
		root = append(root, record(m.Name+";1", len(image)/sector, len(m.Data), 0)...)
		image = slices.Concat(image, m.Data, make([]byte, -len(m.Data)&(sector-1)))
	}
	copy(image[rootAt*sector:], root)
	return image
}

// Mail is a message with a line of text, and the members attached.
func Mail(members ...Member) []byte {
	var parts []string
	for _, m := range members {
		parts = append(parts, mailPart(fmt.Sprintf("Content-Type: application/octet-stream; name=%q", m.Name), m.Data))
	}
	return mailOf(nil, parts...)
}

func mailPart(header string, data []byte) string {
	return header + "\r\nContent-Transfer-Encoding: base64\r\n\r\n" + base64.StdEncoding.EncodeToString(data)
}

func mailOf(preamble []byte, parts ...string) []byte {
	boundary := fmt.Sprintf("b%x", crc32.ChecksumIEEE(preamble))
	b := bytes.NewBufferString("From: a@example.invalid\r\nMIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=" + boundary + "\r\n\r\n")
	b.Write(preamble)
	for _, part := range append([]string{"Content-Type: text/plain\r\n\r\nSee the file."}, parts...) {
		b.WriteString("\r\n--" + boundary + "\r\n" + part)
	}
	b.WriteString("\r\n--" + boundary + "--\r\n")
	return b.Bytes()
}
