package pdf

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/md5"
	"crypto/rc4"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// This is the standard security handler of ISO 32000, revisions 2 to 6, with the user's password.

// ErrPassword is the error of an attachment that cannot be decrypted.
var ErrPassword = errors.New("no password fits")

const passwordPadding = "\x28\xbf\x4e\x5e\x4e\x75\x8a\x41\x64\x00\x4e\x56\xff\xfa\x01\x08\x2e\x2e\x00\xb6\xd0\x68\x3e\x80\x2f\x0c\xa9\xfe\x64\x53\x69\x7a"

type encryption struct {
	// key is nil if no password fits.
	key []byte
	// The methods are V2 (RC4), AESV2 and AESV3, or empty for what is left plain.
	streams, strings, attachments name
}

// unlock tries the empty password, which opens a document that only restricts printing or copying, and then the others.
func (d *Document) unlock(settings dictionary, id string, passwords []string) *encryption {
	e := &encryption{streams: "V2", strings: "V2", attachments: "V2"}
	bits := resolve[int64](d, settings.get("Length"))
	if version := resolve[int64](d, settings.get("V")); version >= 4 {
		filters := resolve[dictionary](d, settings.get("CF"))
		method := func(key name) name {
			filter := resolve[dictionary](d, filters.get(resolve[name](d, settings.get(key))))
			if method := resolve[name](d, filter.get("CFM")); method != "None" {
				return method
			}
			return ""
		}
		e.streams, e.strings, e.attachments = method("StmF"), method("StrF"), method("StmF")
		if settings.get("EFF") != nil {
			e.attachments = method("EFF")
		}
		bits = 128
	}
	for _, password := range slices.Concat([]string{""}, passwords) {
		if revision := resolve[int64](d, settings.get("R")); revision >= 5 {
			e.key = d.aes256Key(settings, revision, password)
		} else {
			e.key = d.md5Key(settings, revision, int(min(max(bits/8, 5), md5.Size)), id, password)
		}
		if e.key != nil {
			break
		}
	}
	return e
}

// md5Key is the standard's algorithms 2 and 6.
func (d *Document) md5Key(settings dictionary, revision int64, size int, id, password string) []byte {
	owner, user := resolve[string](d, settings.get("O")), resolve[string](d, settings.get("U"))
	if len(owner) < 32 || len(user) < md5.Size {
		return nil
	}
	seed := []byte((password + passwordPadding)[:32] + owner[:32])
	seed = binary.LittleEndian.AppendUint32(seed, uint32(resolve[int64](d, settings.get("P"))))
	seed = append(seed, id...)
	if revision >= 4 && settings.get("EncryptMetadata") == false {
		seed = append(seed, "\xff\xff\xff\xff"...)
	}
	sum := md5.Sum(seed)
	check, rounds := []byte(passwordPadding), 1
	if revision >= 3 {
		for range 50 {
			sum = md5.Sum(sum[:size])
		}
		hashed := md5.Sum([]byte(passwordPadding + id))
		check, rounds = hashed[:], 20
	}
	for round := range rounds {
		key := bytes.Clone(sum[:size])
		for i := range key {
			key[i] ^= byte(round)
		}
		c, _ := rc4.NewCipher(key) // the length is right
		c.XORKeyStream(check, check)
	}
	if string(check[:md5.Size]) != user[:md5.Size] {
		return nil
	}
	return sum[:size]
}

// aes256Key is algorithm 2.A.
func (d *Document) aes256Key(settings dictionary, revision int64, password string) []byte {
	user, key := resolve[string](d, settings.get("U")), []byte(resolve[string](d, settings.get("UE")))
	password = password[:min(len(password), 127)]
	if len(user) < 48 || len(key) < 32 || string(hardenedHash(revision, password, user[32:40])) != user[:32] {
		return nil
	}
	block, _ := aes.NewCipher(hardenedHash(revision, password, user[40:48])) // the length is right
	cipher.NewCBCDecrypter(block, make([]byte, aes.BlockSize)).CryptBlocks(key[:32], key[:32])
	return key[:32]
}

// hardenedHash is algorithm 2.B.
func hardenedHash(revision int64, password, salt string) []byte {
	first := sha256.Sum256([]byte(password + salt))
	key := first[:]
	for round, done := 1, revision == 5; !done; round++ {
		text := bytes.Repeat(append([]byte(password), key...), 64)
		block, _ := aes.NewCipher(key[:16]) // the length is right
		cipher.NewCBCEncrypter(block, key[16:32]).CryptBlocks(text, text)
		choice := 0
		for _, b := range text[:16] {
			choice += int(b)
		}
		next := sha256.New()
		switch choice % 3 {
		case 1:
			next = sha512.New384()
		case 2:
			next = sha512.New()
		}
		next.Write(text)
		key = next.Sum(nil)
		done = round >= 64 && int(text[len(text)-1]) <= round-32
	}
	return key[:32]
}

// decrypt reads a stream or a string of an object.
func (e *encryption) decrypt(r io.Reader, method name, o object) (io.Reader, error) {
	if method == "" {
		return r, nil
	}
	if e.key == nil {
		return nil, ErrPassword
	}
	key := e.key
	if method != "AESV3" {
		seed := append(bytes.Clone(key), byte(o.number), byte(o.number>>8), byte(o.number>>16), byte(o.generation), byte(o.generation>>8))
		if method == "AESV2" {
			seed = append(seed, "sAlT"...)
		}
		sum := md5.Sum(seed)
		key = sum[:min(len(key)+5, md5.Size)]
	}
	if method == "V2" {
		c, err := rc4.NewCipher(key)
		return cipher.StreamReader{S: c, R: r}, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	iv := make([]byte, aes.BlockSize)
	if _, err := io.ReadFull(r, iv); err != nil {
		return nil, err
	}
	return &cbcReader{source: bufio.NewReader(r), mode: cipher.NewCBCDecrypter(block, iv)}, nil
}

// A cbcReader decrypts, and drops the padding from the last block.
type cbcReader struct {
	source *bufio.Reader
	mode   cipher.BlockMode
	buffer [2048]byte
	plain  []byte
}

func (c *cbcReader) Read(p []byte) (int, error) {
	if len(c.plain) == 0 {
		ahead, err := c.source.Peek(len(c.buffer) + aes.BlockSize)
		size := min(len(ahead)/aes.BlockSize*aes.BlockSize, len(c.buffer))
		if size == 0 || err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		c.plain = c.buffer[:size]
		c.mode.CryptBlocks(c.plain, ahead[:size])
		if padding := int(c.plain[size-1]); err != nil && padding <= aes.BlockSize {
			c.plain = c.plain[:size-padding]
		}
		_, _ = c.source.Discard(size) // they are in the buffer
	}
	n := copy(p, c.plain)
	c.plain = c.plain[n:]
	return n, nil
}
