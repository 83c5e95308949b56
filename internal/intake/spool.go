package intake

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const (
	blockSize = 64 << 10
	// spoolMemory is how much of one member is held in memory. It halves at each further depth, so a whole nest holds twice that.
	spoolMemory = 16 << 20
)

// A spool holds a member or a stream for random access. Padding takes no room,
// and what does not fit in memory goes to a temporary file under a key that
// exists only in this process: a sample never touches the disk as itself.
type spool struct {
	blocks []block
	size   int64
	room   int64 // in memory
	spill  *os.File
	cipher cipher.Block
}

// A block is in memory, or repeats one byte, or else lies at its own offset in the spill file.
type block struct {
	data    []byte
	fill    byte
	repeats bool
}

var blockBuffers = sync.Pool{New: func() any { return new([blockSize]byte) }}

// spool makes r the file's content. Past limit bytes it fails with tooMuch.
func (w *walker) spool(f *File, r io.Reader, limit int64, tooMuch error) error {
	s := &spool{room: spoolMemory >> max(f.Depth-1, 0)}
	clock := deadline{w.ctx, time.Now(), w.Limits.Time}
	f.data, f.release = s, s.close
	buffer := blockBuffers.Get().(*[blockSize]byte)
	defer blockBuffers.Put(buffer)
	for {
		// Not io.ReadFull, which would pass off a member cut short as a short last block.
		n, readErr := 0, clock.check()
		for n < blockSize && readErr == nil {
			var more int
			more, readErr = r.Read(buffer[n:])
			n += more
		}
		err := s.add(buffer[:n])
		f.Size = s.size
		switch {
		case err != nil:
			return fmt.Errorf("no room to hold it: %w", err)
		case s.size > limit:
			return tooMuch
		case errors.Is(readErr, io.EOF):
			return nil
		case readErr != nil:
			return readErr
		}
	}
}

func (s *spool) add(p []byte) error {
	var b block
	switch {
	case len(p) == 0:
		return nil
	case bytes.Equal(p[1:], p[:len(p)-1]):
		b = block{fill: p[0], repeats: true}
	case s.room > 0:
		b.data = bytes.Clone(p)
		s.room -= int64(len(p))
	default:
		if err := s.spillAt(p, s.size); err != nil {
			return err
		}
	}
	s.blocks = append(s.blocks, b)
	s.size += int64(len(p))
	return nil
}

// spillAt encrypts p in place, and writes it to the temporary file.
func (s *spool) spillAt(p []byte, offset int64) (err error) {
	if s.spill == nil {
		key := make([]byte, 16)
		rand.Read(key)
		s.cipher, _ = aes.NewCipher(key) // the length is right
		if s.spill, err = os.CreateTemp("", "malkin-spool-"); err != nil {
			return err
		}
		_ = os.Remove(s.spill.Name()) // so that a kill leaves nothing; Windows refuses, and close removes it
	}
	Mask(s.cipher, p, offset)
	_, err = s.spill.WriteAt(p, offset)
	return err
}

// evict moves the blocks that are in memory to the temporary file.
func (s *spool) evict() error {
	for i, b := range s.blocks {
		if b.data == nil {
			continue
		}
		if err := s.spillAt(bytes.Clone(b.data), int64(i)*blockSize); err != nil {
			return err
		}
		s.blocks[i].data = nil
	}
	return nil
}

// Mask encrypts or decrypts, in place, the bytes at an offset of a file in counter mode.
func Mask(c cipher.Block, p []byte, offset int64) {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(c, counter[:])
	stream.XORKeyStream(skipped[:offset%aes.BlockSize], skipped[:offset%aes.BlockSize])
	stream.XORKeyStream(p, p)
}

func (s *spool) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		if offset < 0 || offset >= s.size {
			return n, io.EOF
		}
		b, within := s.blocks[offset/blockSize], offset%blockSize
		part := p[n:][:min(int64(len(p)-n), blockSize-within, s.size-offset)]
		switch {
		case b.repeats:
			part[0] = b.fill
			for done := 1; done < len(part); done *= 2 {
				copy(part[done:], part[:done])
			}
		case b.data != nil:
			copy(part, b.data[within:])
		default:
			if _, err := s.spill.ReadAt(part, offset); err != nil {
				return n, err
			}
			Mask(s.cipher, part, offset)
		}
		n, offset = n+len(part), offset+int64(len(part))
	}
	return n, nil
}

func (s *spool) close() {
	if s.spill != nil {
		_, _ = s.spill.Close(), os.Remove(s.spill.Name())
	}
}
