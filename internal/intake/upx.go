package intake

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/malkin-project/malkin/internal/intake/upx"
	"github.com/malkin-project/malkin/result"
)

// unpackedName is the name of a packed program's only member.
const unpackedName = "unpacked"

// listUPX yields a packed program's content. The loader around it is code, so the file is a package and is classified too.
func listUPX(a *archive) error {
	a.file.Package = true
	a.claimAll()
	content, unseen := a.unpack()
	if content == nil {
		return unseen
	}
	if err := a.yieldMember(unpackedName, content); err != nil {
		return err
	}
	return unseen
}

// unpack returns the content of a packed program, or nil, and the reason why any of it is missing.
func (a *archive) unpack() (*File, error) {
	defer a.release()
	program, err := upx.Unpack(a.file.Start, a.data, func(size int64) error {
		if size > a.budget.bytes {
			return a.errExpanded("")
		}
		if size > maxMemory {
			return tooLarge("unpacking it takes %s of memory, and the limit is %s; unpack it with upx -d", bytesText(size), bytesText(maxMemory))
		}
		return a.reserve(size)
	})
	if err != nil {
		a.budget.bytes -= a.reserved // the work was done all the same
		if _, refused := errors.AsType[refusal](err); refused {
			a.budget.refusals++
			return nil, err
		}
		return nil, refusal{result.Partial, fmt.Errorf("it is packed with UPX, and cannot be unpacked: %w", err)}
	}
	a.budget.bytes -= max(a.reserved-a.data.Size()-program.Size, 0) // a small program may have a large image
	content := a.read(program.Size, reading(program))
	content.Unpacked = true
	if program.Incomplete != nil {
		return content, refusal{result.Partial, fmt.Errorf("it is packed with UPX, and was not fully unpacked: %w", program.Incomplete)}
	}
	return content, nil
}

func isUPX(start []byte, data io.ReaderAt) bool {
	whole, ok := data.(*io.SectionReader)
	return ok && upx.IsPacked(start, whole)
}

// IsPacked reports whether the file is a program that UPX has packed.
func (f *File) IsPacked() bool { return f.Readable() && isUPX(f.Start, f.Untimed()) }

// KeepPacked returns options that leave packed programs closed, for a caller that takes their [File.Content].
func (o Options) KeepPacked() Options {
	open := o.Open
	o.Open = func(f *File) bool { return !f.IsPacked() && (open == nil || open(f)) }
	return o
}

// Content returns what a sample stands for: the content of a packed program, under that file's name and with its Hash.
// Any other file, and one that is too damaged to unpack, stands for itself. The caller closes the content before the file.
func (f *File) Content(ctx context.Context, limits Limits) (*File, error) {
	content := *f
	content.release = nil
	content.Hash = nil
	if !f.IsPacked() {
		return &content, nil
	}
	w := newWalker(ctx, Options{Limits: limits}, nil)
	a := &archive{walker: w, file: f, data: f.Untimed(), budget: &budget{bytes: w.Limits.Expanded + 10*f.Size}}
	unpacked, err := a.unpack()
	switch {
	case ctx.Err() != nil || unpacked == nil && StatusOf(err) == result.TooLarge:
		if unpacked != nil {
			unpacked.Close()
		}
		return nil, errors.Join(ctx.Err(), err)
	case unpacked == nil:
		return &content, nil
	case unpacked.Err != nil:
		return nil, unpacked.Err
	}
	content.Hash = &ContainerHash{data: f.Untimed(), limit: f.limit}
	content.data = unpacked.data
	content.release = unpacked.release
	content.Size = unpacked.Size
	content.Start = peek(unpacked.data, 0, startSize)
	return &content, nil
}
