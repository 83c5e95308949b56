package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/intake"
)

// A blob is this mark, a random AES-128 key, and the content in counter mode from a zero counter.
// That keeps it from running and from setting off antivirus. It is not meant to keep it secret.
const (
	blobMark   = "MALKIN-BLOB-1\n\x00\x00"
	blobHeader = len(blobMark) + aes.BlockSize
)

// blobs is a folder or a bucket.
type blobs interface {
	// put stores a staged file, durably. It may move the file.
	put(ctx context.Context, key string, staged *os.File) error
	// get returns a file to read, or fs.ErrNotExist.
	get(ctx context.Context, key string) (*os.File, error)
	delete(ctx context.Context, key string) error
}

func openBlobs(ctx context.Context, c Config, scratch string) (blobs, error) {
	if c.Bucket != "" {
		return openBucket(ctx, c, scratch)
	}
	return folder(c.blobFolder()), nil
}

func (c Config) blobFolder() string { return filepath.Join(c.Dir, "blobs") }

// Staged is content on its way into the store.
type Staged struct {
	SHA256 string
	Size   int64
	file   *os.File
}

// Stage encodes what write produces into a temporary file. The caller must Discard it.
func (s *Store) Stage(write func(io.Writer) error) (*Staged, error) {
	f, err := os.CreateTemp(s.scratch, "")
	if err != nil {
		return nil, err
	}
	staged, key, sum := &Staged{file: f}, make([]byte, aes.BlockSize), sha256.New()
	rand.Read(key)
	block, _ := aes.NewCipher(key) // the length is right
	if _, err = f.Write(append([]byte(blobMark), key...)); err == nil {
		err = write(io.MultiWriter(sum, &masking{f, cipher.NewCTR(block, make([]byte, aes.BlockSize)), nil}))
	}
	if err == nil {
		staged.Size, err = f.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		staged.Discard()
		return nil, err
	}
	staged.SHA256, staged.Size = fmt.Sprintf("%x", sum.Sum(nil)), staged.Size-int64(blobHeader)
	return staged, nil
}

// masking is cipher.StreamWriter without an allocation for each write.
type masking struct {
	w      io.Writer
	stream cipher.Stream
	buffer []byte
}

func (m *masking) Write(p []byte) (int, error) {
	m.buffer = append(m.buffer[:0], p...)
	m.stream.XORKeyStream(m.buffer, m.buffer)
	return m.w.Write(m.buffer)
}

// Discard removes the temporary file, if it is still there.
func (s *Staged) Discard() { _, _ = s.file.Close(), os.Remove(s.file.Name()) }

// PutSample stores a sample durably, and returns its key, which is loose until [Tx.Admit] keeps it.
func (s *Store) PutSample(ctx context.Context, staged *Staged) (key string, err error) {
	return s.putBlob(ctx, fmt.Sprintf("samples/%.2s/%[1]s", staged.SHA256), staged)
}

// ErrGone reports bytes that the store does not have.
var ErrGone = fmt.Errorf("%w: its bytes are no longer stored", ErrNotFound)

// OpenBlob returns stored content, decoded.
func (s *Store) OpenBlob(ctx context.Context, key string) (*io.SectionReader, io.Closer, error) {
	if key == "" {
		return nil, nil, ErrGone
	}
	f, err := s.blobs.get(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, ErrGone
	} else if err != nil {
		return nil, nil, err
	}
	header := make([]byte, blobHeader)
	size, err := f.Seek(0, io.SeekEnd)
	if _, readErr := f.ReadAt(header, 0); err != nil || readErr != nil || string(header[:len(blobMark)]) != blobMark {
		_ = f.Close()
		return nil, nil, fmt.Errorf("%w: %s is damaged", ErrGone, key)
	}
	block, _ := aes.NewCipher(header[len(blobMark):]) // the length is right
	return io.NewSectionReader(unmasking{f, block}, 0, size-int64(blobHeader)), temporary{f, s.Bucket != ""}, nil
}

// OpenSample returns a sample's bytes, once it has seen that they are the ones that came in.
func (s *Store) OpenSample(ctx context.Context, x *Sample) (*io.SectionReader, io.Closer, error) {
	data, closer, err := s.OpenBlob(ctx, x.Blob)
	if err != nil {
		return nil, nil, err
	}
	sum := sha256.New()
	if _, err = io.Copy(sum, io.NewSectionReader(data, 0, data.Size())); err == nil && fmt.Sprintf("%x", sum.Sum(nil)) != x.SHA256 {
		err = fmt.Errorf("%w: %s is damaged", ErrGone, x.Blob)
	}
	if err != nil {
		_ = closer.Close()
		return nil, nil, err
	}
	return data, closer, nil
}

type temporary struct {
	*os.File
	remove bool
}

func (t temporary) Close() error {
	if t.remove {
		defer os.Remove(t.Name())
	}
	return t.File.Close()
}

type unmasking struct {
	file  *os.File
	block cipher.Block
}

func (u unmasking) ReadAt(p []byte, offset int64) (int, error) {
	n, err := u.file.ReadAt(p, offset+int64(blobHeader))
	intake.Mask(u.block, p[:n], offset)
	return n, err
}

type folder string

func (f folder) path(key string) string { return filepath.Join(string(f), filepath.FromSlash(key)) }

func (f folder) put(_ context.Context, key string, staged *os.File) error {
	if err := errors.Join(staged.Sync(), staged.Close()); err != nil {
		return err
	}
	dir := filepath.Dir(f.path(key))
	if err := makeDurably(dir); err != nil {
		return err
	}
	if err := os.Rename(staged.Name(), f.path(key)); err != nil {
		return err
	}
	return durable.SyncDir(dir)
}

// makeDurably makes a folder and its parents, and puts each new name on the disk.
func makeDurably(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err := makeDurably(filepath.Dir(dir)); err != nil {
		return err
	} else if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return durable.SyncDir(filepath.Dir(dir))
}

func (f folder) get(_ context.Context, key string) (*os.File, error) { return os.Open(f.path(key)) }

func (f folder) delete(_ context.Context, key string) error {
	if err := os.Remove(f.path(key)); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(f.path(key)))
}
