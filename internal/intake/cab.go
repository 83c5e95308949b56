package intake

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/malkin-project/malkin/internal/intake/cab"
	"github.com/malkin-project/malkin/internal/view"
)

func listCab(a *archive) error {
	cabinet, err := cab.Open(a.data)
	if err != nil {
		return err
	}
	for _, part := range cabinet.Structure {
		a.claim(part.Start, part.End)
	}
	a.claimCabSignature(cabinet.Signature)
	if err := a.field("reserved-field", section(a.data, cabinet.Reserved.Start, cabinet.Reserved.End)); err != nil {
		return err
	}
	for _, name := range cabinet.Elsewhere {
		if err := a.yieldMember(name, a.failed(errors.New("it starts in another cabinet"))); err != nil {
			return err
		}
	}
	var firstErr error
	var unused int64
	for i, folder := range cabinet.Folders {
		err := a.cabFolder(fmt.Sprint("folder-", i), folder)
		if a.mustStop(err) {
			return err
		}
		firstErr = cmp.Or(firstErr, err)
		unused += folder.Unused
		a.claim(folder.Blocks.Start, folder.Blocks.End)
	}
	if unused >= view.MinSize {
		a.unknown += unused
	}
	if unsupported, ok := errors.AsType[cab.UnsupportedError](firstErr); ok {
		return unopenedError(unsupported.Error())
	}
	return firstErr
}

// mustStop reports whether an error in one part of a container is a reason not to go on to the others.
func (a *archive) mustStop(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused || a.budget.stop != nil || a.ctx.Err() != nil
}

// claimCabSignature claims the Authenticode signature, which is one DER sequence.
func (a *archive) claimCabSignature(signature cab.Range) {
	header := peek(a.data, signature.Start, 4)
	if len(header) == 4 && hasAt(header, 0, "\x30\x82") {
		size := 4 + int64(header[2])<<8 + int64(header[3])
		a.claim(signature.Start, min(signature.Start+size, signature.End))
	}
}

// cabFolder yields a folder's files, and whatever lies between them.
func (a *archive) cabFolder(name string, folder *cab.Folder) error {
	slices.SortStableFunc(folder.Files, func(x, y cab.File) int {
		return cmp.Or(cmp.Compare(x.Offset, y.Offset), cmp.Compare(y.Size, x.Size))
	})
	content := &counter{Reader: folder}
	strayUpTo := func(end int64) error {
		gap := io.LimitReader(content, end-content.count)
		return a.strayStream(fmt.Sprint(name, "-bytes-at-", content.count), bufio.NewReader(gap))
	}
	var last cab.File
	for _, file := range folder.Files {
		var err error
		switch {
		case file.Size == 0:
			err = a.member(file.Name, 0, reading(Literal(nil)))
		case file.Offset == last.Offset && file.Size == last.Size:
			// WiX stores equal files once, and those bytes have been scanned.
		case file.Offset < content.count:
			err = a.yieldMember(file.Name, a.failed(errors.New("it overlaps another member")))
		default:
			last = file
			if file.Offset > content.count {
				err = strayUpTo(file.Offset)
			}
			if !a.mustStop(err) { // damage stays, and fails this file too
				err = a.cabFile(file, content)
			}
		}
		if err != nil {
			return err
		}
	}
	const maxFolder = 1 << 32
	return strayUpTo(maxFolder)
}

func (a *archive) cabFile(file cab.File, content io.Reader) error {
	r := io.LimitReader(content, file.Size)
	if err := a.streamed(file.Name, file.Size, &checked{Reader: r, left: file.Size}); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, r) // past a file that was refused; an error comes again at the next read
	return nil
}
