package zipcrypt

import (
	"archive/zip"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"hash"
	"io"
)

const (
	methodAES   = 99
	extraAES    = 0x9901
	verifySize  = 2
	macSize     = 10
	keyHashRuns = 1000
)

func decryptAES(h *zip.FileHeader, raw io.Reader, password string) (Stream, error) {
	le := binary.LittleEndian
	field := h.Extra
	for len(field) >= 4 && le.Uint16(field) != extraAES {
		field = field[min(len(field), 4+int(le.Uint16(field[2:]))):]
	}
	if len(field) < 11 || field[8] < 1 || field[8] > 3 {
		return Stream{}, errors.New("its AES header is damaged")
	}
	keySize := 8 + 8*int(field[8])
	start := make([]byte, keySize/2+verifySize)
	if _, err := io.ReadFull(raw, start); err != nil {
		return Stream{}, err
	}
	key, err := pbkdf2.Key(sha1.New, password, start[:keySize/2], keyHashRuns, 2*keySize+verifySize)
	if err != nil {
		return Stream{}, err
	}
	if !bytes.Equal(key[2*keySize:], start[keySize/2:]) {
		return Stream{}, ErrPassword
	}
	block, err := aes.NewCipher(key[:keySize])
	if err != nil {
		return Stream{}, err
	}
	r := &aesReader{
		body: io.LimitReader(raw, int64(h.CompressedSize64)-int64(len(start))-macSize), raw: raw,
		block: block, mac: hmac.New(sha1.New, key[keySize:2*keySize]),
	}
	return Stream{r, le.Uint16(field[9:]), le.Uint16(field[4:]) == 1}, nil
}

// aesReader is counter mode with a little-endian counter, which crypto/cipher lacks.
type aesReader struct {
	body, raw io.Reader
	block     cipher.Block
	mac       hash.Hash
	position  uint64
	pad       [aes.BlockSize]byte
	end       error
}

func (r *aesReader) Read(p []byte) (int, error) {
	if r.end != nil {
		return 0, r.end
	}
	n, err := r.body.Read(p)
	r.mac.Write(p[:n])
	for i := range p[:n] {
		if r.position%aes.BlockSize == 0 {
			clear(r.pad[:])
			binary.LittleEndian.PutUint64(r.pad[:], r.position/aes.BlockSize+1)
			r.block.Encrypt(r.pad[:], r.pad[:])
		}
		p[i] ^= r.pad[r.position%aes.BlockSize]
		r.position++
	}
	if r.end = err; errors.Is(err, io.EOF) {
		stored := make([]byte, macSize)
		if _, err := io.ReadFull(r.raw, stored); err != nil || !hmac.Equal(stored, r.mac.Sum(nil)[:macSize]) {
			r.end = errors.New("its authentication code does not match")
		}
	}
	return n, r.end
}
