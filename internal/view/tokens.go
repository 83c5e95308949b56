package view

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/malkin-project/malkin/internal/tokens"
)

const tokensExtension = ".tokens"

// TokensFileName returns the name under which the tokens of the sample id are stored, beside its images.
func TokensFileName(id string) string { return id + tokensExtension }

// IdentifyTokens reports whether name is that of a tokens file, and if so, of which sample.
func IdentifyTokens(name string) (id string, ok bool) {
	ext := path.Ext(name)
	if !strings.EqualFold(ext, tokensExtension) {
		return "", false
	}
	return strings.TrimSuffix(name, ext), true
}

// DecodeTokens reads a tokens file into v.
func (v *Views) DecodeTokens(src io.ReaderAt, size int64) error {
	if size > tokens.MaxEncodedSize {
		return fmt.Errorf("not a tokens file: it has %d bytes, and the limit is %d", size, tokens.MaxEncodedSize)
	}
	data := make([]byte, size)
	err := readAt(src, data, 0)
	if err != nil {
		return err
	}
	v.Tokens, err = tokens.Decode(data)
	return err
}
