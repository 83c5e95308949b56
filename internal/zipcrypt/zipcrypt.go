// Package zipcrypt adds to archive/zip the two ciphers under which malware
// samples travel: PKWARE's ZipCrypto, and WinZip's AES. They keep antivirus
// off a sample. They are not for keeping secrets.
package zipcrypt

import (
	"archive/zip"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"io"
	"time"
)

// ErrPassword reports a password that does not fit.
var ErrPassword = errors.New("wrong password")

const (
	flagEncrypted  = 1
	flagDescriptor = 8
	headerSize     = 12
)

// Encrypted reports whether a member needs a password.
func Encrypted(h *zip.FileHeader) bool { return h.Flags&flagEncrypted != 0 }

// Stream is a member's bytes, decrypted but still compressed.
type Stream struct {
	io.Reader
	Method uint16
	// HasCRC is false where the header's checksum was left out in favour of the cipher's own.
	HasCRC bool
}

// Decrypt opens the raw bytes of an encrypted member. One wrong password in
// 256 passes ZipCrypto's check here, and shows only in the member's checksum.
func Decrypt(h *zip.FileHeader, raw io.Reader, password string) (Stream, error) {
	if h.Method == methodAES {
		return decryptAES(h, raw, password)
	}
	r := cipher.StreamReader{S: newKeys(password, false), R: raw}
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Stream{}, err
	}
	check := byte(h.CRC32 >> 24)
	if h.Flags&flagDescriptor != 0 {
		check = byte(h.ModifiedTime >> 8) //nolint:staticcheck // the format checks against the MS-DOS time as stored
	}
	if header[headerSize-1] != check {
		return Stream{}, ErrPassword
	}
	return Stream{r, h.Method, true}, nil
}

// Write makes a zip of one member under ZipCrypto, which every unzip program reads.
func Write(w io.Writer, name string, data *io.SectionReader, password string) error {
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, io.NewSectionReader(data, 0, data.Size())); err != nil {
		return err
	}
	h := &zip.FileHeader{
		Name: name, Flags: flagEncrypted, CRC32: sum.Sum32(), ReaderVersion: 20,
		UncompressedSize64: uint64(data.Size()), CompressedSize64: uint64(data.Size() + headerSize),
	}
	h.SetModTime(time.Now()) //nolint:staticcheck // CreateRaw writes only the MS-DOS fields
	z := zip.NewWriter(w)
	raw, err := z.CreateRaw(h)
	if err != nil {
		return err
	}
	member := cipher.StreamWriter{S: newKeys(password, true), W: raw}
	var header [headerSize]byte
	rand.Read(header[:])
	header[headerSize-1] = byte(h.CRC32 >> 24)
	if _, err := member.Write(header[:]); err != nil {
		return err
	}
	if _, err := io.Copy(member, io.NewSectionReader(data, 0, data.Size())); err != nil {
		return err
	}
	return z.Close()
}

// keys is ZipCrypto's state, which the plain text drives.
type keys struct {
	a, b, c uint32
	encrypt bool
}

func newKeys(password string, encrypt bool) *keys {
	k := &keys{0x12345678, 0x23456789, 0x34567890, encrypt}
	for _, p := range []byte(password) {
		k.update(p)
	}
	return k
}

func (k *keys) update(plain byte) {
	k.a = crc32.IEEETable[byte(k.a)^plain] ^ k.a>>8
	k.b = (k.b+k.a&0xff)*134775813 + 1
	k.c = crc32.IEEETable[byte(k.c)^byte(k.b>>24)] ^ k.c>>8
}

func (k *keys) XORKeyStream(dst, src []byte) {
	for i, in := range src {
		t := k.c | 2
		dst[i] = in ^ byte(t*(t^1)>>8)
		if k.encrypt {
			k.update(in)
		} else {
			k.update(dst[i])
		}
	}
}
