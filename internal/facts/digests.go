package facts

import (
	"crypto/md5"
	"crypto/sha1"
	"encoding/hex"
	"hash"
	"io"
	"slices"

	"github.com/malkin-project/malkin/internal/ssdeep"
	"github.com/malkin-project/malkin/internal/tlsh"
	"github.com/malkin-project/malkin/result"
)

// maxSSDeep is the largest file that gets an ssdeep hash, which reads it twice more.
const maxSSDeep = 128 << 20

// Collect returns a writer for all of a file's bytes, and a function that then puts its hashes, URLs and addresses in facts.
func Collect(file *io.SectionReader) (io.Writer, func(*result.Facts) error) {
	md5Sum, sha1Sum := md5.New(), sha1.New()
	fuzzy := new(tlsh.Hash)
	finder := newAddressFinder(file.Size())
	finish := func(f *result.Facts) (err error) {
		f.MD5 = hex.EncodeToString(md5Sum.Sum(nil))
		f.SHA1 = hex.EncodeToString(sha1Sum.Sum(nil))
		if digest := fuzzy.Digest(); digest.Valid {
			f.TLSH = digest.String()
		}
		finder.finish(f)
		if file.Size() <= maxSSDeep {
			f.SSDeep, err = ssdeep.Digest(file, file.Size())
		}
		return err
	}
	return io.MultiWriter(hashPair{md5Sum, sha1Sum}, fuzzy, finder), finish
}

// A hashPair feeds two hashes a block at a time, in turn. Each step of a hash waits for the last, so the processor can work on both at once.
type hashPair [2]hash.Hash

func (pair hashPair) Write(p []byte) (int, error) {
	for block := range slices.Chunk(p, md5.BlockSize) {
		pair[0].Write(block)
		pair[1].Write(block)
	}
	return len(p), nil
}
