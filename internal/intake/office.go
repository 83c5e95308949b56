package intake

import (
	"bufio"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/result"
)

// An Office file here is a compound file: an old .doc, .xls or .ppt, or an object in a newer document's embeddings folder.

var errOfficeEncrypted = refusal{result.Encrypted, errors.New("it is encrypted in Office's own way, which Malkin cannot undo; save it without a password")}

// isOfficeWithObjects matches an Office file only if something is embedded in it.
func isOfficeWithObjects(start []byte, data io.ReaderAt) bool {
	if !hasAt(start, 0, compoundMagic) {
		return false
	}
	c, err := openCompound(sized(data))
	if err != nil || c.kind != compoundOffice {
		return false
	}
	return slices.ContainsFunc(c.streams, func(s compoundStream) bool { return officeLister(s) != nil })
}

func listOffice(a *archive) error {
	return a.eachStream(func(s compoundStream) error {
		if list := officeLister(s); list != nil {
			return list(a, s)
		}
		return nil
	})
}

// officeLister returns the function that yields what a stream embeds, or nil if it embeds nothing.
func officeLister(s compoundStream) func(*archive, compoundStream) error {
	name := strings.ToLower(s.name)
	switch {
	case name == "ole10native":
		return (*archive).nativeStream
	case name == "package", name == "package_stream", name == "embeddedodf":
		return (*archive).wholeStream
	case name == "contents" && hasAt(s.start(4), 0, "%PDF"), s.holdsFile():
		return (*archive).wholeStream
	case name == "encryptedpackage", name == "current user" && hasAt(s.start(16), 12, pptEncryptedToken):
		return (*archive).encryptedStream
	case name == "powerpoint document" && hasSlideObjects(s):
		return (*archive).slideObjects
	}
	return nil
}

func (a *archive) wholeStream(s compoundStream) error { return a.member(s.path(), s.size, s.open) }

func (a *archive) encryptedStream(s compoundStream) error {
	return a.yieldMember(s.path(), a.failed(errOfficeEncrypted))
}

// nativeStream yields an object of the first version of OLE, which follows its own length.
func (a *archive) nativeStream(s compoundStream) error {
	f := a.read(s.size, s.open)
	if f.Err != nil || startsFile(f.Untimed()) {
		return a.yieldMember(s.path(), f)
	}
	defer f.Close()
	return a.nativeObject(path.Join(s.storages...), s.name, from(f.Untimed(), 4))
}

const (
	// pptEncryptedToken stands in the "Current User" stream of an encrypted presentation.
	pptEncryptedToken = "\xdf\xc4\xd1\xf3"
	// pptObjectRecord is the type of an ExOleObjStg record, which holds a compound file.
	pptObjectRecord = 0x1011
)

// eachSlideObject visits the embedded objects among a presentation's top-level records, until visit returns false.
func eachSlideObject(s compoundStream, visit func(open opener) bool) {
	stream, err := s.open()
	if err != nil {
		return
	}
	r := bufio.NewReader(stream)
	var header [8]byte
	for {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return
		}
		body := &io.LimitedReader{R: r, N: int64(le.Uint32(header[4:]))}
		open := reading(body)
		if isCompressed := le.Uint16(header[:])>>4 == 1; isCompressed {
			open = func() (io.Reader, error) {
				if _, err := io.CopyN(io.Discard, body, 4); err != nil { // the size when expanded
					return nil, err
				}
				return zlib.NewReader(body)
			}
		}
		if le.Uint16(header[2:]) == pptObjectRecord && !visit(open) {
			return
		}
		if _, err := r.Discard(int(body.N)); err != nil {
			return
		}
	}
}

func hasSlideObjects(s compoundStream) (found bool) {
	eachSlideObject(s, func(opener) bool {
		found = true
		return false
	})
	return found
}

func (a *archive) slideObjects(s compoundStream) (err error) {
	eachSlideObject(s, func(open opener) bool {
		err = a.member(path.Join(path.Join(s.storages...), fmt.Sprint("object-", a.seen+1)), -1, open)
		return err == nil
	})
	return err
}
