package intake

import (
	"errors"
	"io"

	"github.com/bodgit/sevenzip"
)

// maxLockedFolders is after how many folders that no password opens only the likeliest one is still tried.
const maxLockedFolders = 16

// A sevenZipPosition is how far the reading of the current folder has come.
type sevenZipPosition struct {
	folder int
	unread int64
	// kept is the memory for the header, and for each earlier folder that was not read to its end, whose dictionary the library keeps.
	kept int64
	// isOpen and isLocked are both false until a password has been tried on an encrypted folder.
	isOpen, isLocked bool
}

func (z *sevenZip) members() error {
	z.ends = map[int64]bool{}
	for _, packed := range z.header.packed {
		z.ends[packed.end] = true
	}
	at := &z.position
	at.folder, at.kept = -1, z.headerMemory
	files := z.reader.File
	for i, f := range files {
		size := int64(min(f.UncompressedSize, maxSevenZipSize))
		if size == 0 && f.FileInfo().IsDir() {
			continue
		}
		if size > 0 && f.Stream != at.folder {
			if err := z.enterFolder(f.Stream); err != nil {
				return err
			}
		}
		content, wasOpened := z.readMember(i, size)
		if content.Err == nil {
			at.unread -= size
		}
		if size > 0 && (at.unread == 0 || at.isLocked) {
			if err := z.reserve(at.kept); err != nil {
				content.Close()
				return err
			}
		}
		if err := z.yieldMember(f.Name, content); err != nil {
			return err
		}
		// In a solid archive, the next member lies behind this one whether or not it was read.
		if !wasOpened && !at.isLocked && i+1 < len(files) && files[i+1].Stream == f.Stream {
			if err := z.skip(size); err != nil {
				return err
			}
		}
	}
	return nil
}

func (z *sevenZip) enterFolder(index int) error {
	at, folder := &z.position, z.header.folders[index]
	if at.unread > 0 && !at.isLocked {
		at.kept = z.reserved
	}
	*at = sevenZipPosition{folder: index, unread: folder.size, kept: at.kept, isOpen: !folder.encrypted}
	return z.reserve(at.kept + folder.memory)
}

// readMember returns a member's content. The first member of an encrypted folder finds the password for the others.
func (z *sevenZip) readMember(index int, size int64) (content *File, wasOpened bool) {
	at := &z.position
	if size == 0 || at.isOpen {
		content = z.read(size, func() (io.Reader, error) {
			wasOpened = true
			return openSevenZipMember(z.reader.File[index])
		})
		return content, wasOpened
	}
	tried := map[string]bool{}
	try := func(password string) error {
		if tried[password] {
			return errPassword
		}
		tried[password] = true
		var member io.ReadCloser
		var reader *sevenzip.Reader
		content = z.read(size, func() (_ io.Reader, err error) {
			wasOpened = true
			if reader, err = z.readerFor(password); err == nil {
				member, err = openSevenZipMember(reader.File[index])
			}
			return decrypted{member}, blamePassword(err)
		})
		if content.Err == nil { // closing keeps the dictionary for the next member, so a failure is not closed
			at.isOpen, z.reader, z.password = true, reader, password
			return member.Close()
		}
		return content.Err
	}
	if !at.isLocked {
		err := try(z.password)
		if errors.Is(err, errPassword) && z.lockedFolders < maxLockedFolders {
			_, err = z.findPassword(try)
		}
		if !errors.Is(err, errPassword) {
			return content, wasOpened
		}
		at.isLocked = true
		z.lockedFolders++
	}
	content = z.failed(errPassword)
	content.Size = size
	return content, false
}

// readerFor returns the archive as opened with a password. Readers are kept, since each parses the whole header.
func (z *sevenZip) readerFor(password string) (*sevenzip.Reader, error) {
	if r, ok := z.readers[password]; ok {
		return r, nil
	}
	if err := z.reserve(z.reserved + z.headerMemory); err != nil {
		return nil, err
	}
	z.position.kept += z.headerMemory
	ends := z.ends
	z.ends = nil
	defer func() { z.ends = ends }()
	r, err := z.openWithHeader(z.header.plain, password)
	if err == nil {
		z.readers[password] = r
	}
	return r, err
}

func openSevenZipMember(f *sevenzip.File) (io.ReadCloser, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{&checked{Reader: r, left: int64(f.UncompressedSize), want: f.CRC32, hasCRC: f.CRC32 != 0}, r}, nil
}
