package jobs

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"encoding/hex"
	"io"

	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/service/store"
)

// fingerprint takes the hashes by which other tools know a file, and the kind of content that its names are checked against.
func fingerprint(ctx context.Context, f *intake.File, sha256 string) (_ store.Fingerprint, ok bool) {
	if sha256 == "" || !f.Readable() {
		return store.Fingerprint{}, false
	}
	md5Sum, sha1Sum := md5.New(), sha1.New()
	if _, err := io.Copy(io.MultiWriter(md5Sum, sha1Sum), f.Reader(ctx)); err != nil {
		return store.Fingerprint{}, false
	}
	return store.Fingerprint{
		SHA256:  sha256,
		MD5:     hex.EncodeToString(md5Sum.Sum(nil)),
		SHA1:    hex.EncodeToString(sha1Sum.Sum(nil)),
		Content: facts.Read(f.Reader(ctx), f.Start, facts.Glance).Content(),
	}, true
}
