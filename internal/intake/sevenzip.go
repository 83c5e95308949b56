package intake

import (
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/bodgit/sevenzip"
)

const (
	sevenZipMagic     = "7z\xbc\xaf\x27\x1c"
	sevenZipStart     = 32
	maxSevenZipHeader = 64 << 20
	// headerCopies is how many times its size a header takes, once the library has parsed it.
	headerCopies = 4
	// sevenZipEntryMemory is what the library takes for each member besides.
	sevenZipEntryMemory = 512
	// maxSevenZipListed is how many members a header may list, whatever the limit on members.
	maxSevenZipListed = 250_000
)

// A sevenZip is an archive that is being listed.
type sevenZip struct {
	*archive
	// password is the last that fitted, and reader the one of readers that has it.
	password      string
	reader        *sevenzip.Reader
	readers       map[string]*sevenzip.Reader
	position      sevenZipPosition
	lockedFolders int

	header *headerWalk
	// headerMemory is what the parsed header takes.
	headerMemory int64
	// ends are the ends of the packed streams.
	ends map[int64]bool
}

func listSevenZip(a *archive) error {
	stored, err := a.storedSevenZipHeader()
	if err != nil || len(stored) == 0 {
		return err
	}
	z := &sevenZip{archive: a}
	_, err = a.findPassword(func(password string) error { return z.open(slices.Clone(stored), password) })
	if err != nil {
		return err
	}
	if err := z.members(); err != nil {
		return err
	}
	for _, padding := range z.header.padding {
		if err := a.field("header-padding", Literal(padding)); err != nil {
			return err
		}
	}
	var listed int64
	for _, f := range z.reader.File {
		listed += int64(f.UncompressedSize)
	}
	for _, folder := range z.header.folders {
		listed -= folder.size
	}
	if listed < 0 {
		return errors.New("it holds data that belongs to none of its members")
	}
	if a.missed > 0 { // what was not read may be the data of a member that failed
		z.claimPacked(z.header)
	}
	return nil
}

// storedSevenZipHeader returns the header as it lies in the file, where it may be packed.
func (a *archive) storedSevenZipHeader() ([]byte, error) {
	start, err := readAt(a.data, 0, sevenZipStart)
	if err != nil {
		return nil, err
	}
	offset, size := le.Uint64(start[12:]), le.Uint64(start[20:])
	end := uint64(a.data.Size() - sevenZipStart)
	if offset > end || size > min(end-offset, maxSevenZipHeader) {
		return nil, errors.New("its header lies past its end")
	}
	if err := a.reserve(int64(size) * headerCopies); err != nil {
		return nil, err
	}
	at := sevenZipStart + int64(offset)
	stored, err := readAt(a.data, at, int(size))
	if err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(stored) != le.Uint32(start[28:]) {
		return nil, errors.New("its header fails its checksum")
	}
	a.claim(0, sevenZipStart)
	a.claim(at, at+int64(size))
	return stored, nil
}

// open reads the header, which may be encrypted.
func (z *sevenZip) open(stored []byte, password string) error {
	header, err := z.unpackHeader(stored, password)
	if err != nil {
		return err
	}
	if z.header, err = checkHeader(header, z.expectListed); err != nil {
		return err
	}
	z.headerMemory = int64(len(header))*headerCopies + int64(z.header.files)*sevenZipEntryMemory
	if err := z.reserve(z.headerMemory); err != nil {
		return err
	}
	z.reader, err = z.openWithHeader(z.header.plain, password)
	z.password, z.readers = password, map[string]*sevenzip.Reader{password: z.reader}
	return err
}

// expectListed lets a header list more members than are left to spend, so that the first of them are scanned.
func (z *sevenZip) expectListed(members uint64) error {
	if members <= maxSevenZipListed {
		return nil
	}
	return z.expect(members)
}

// unpackHeader returns the plain header of an archive whose header may be compressed or encrypted.
// The library would unpack and trust it in one step, so it is shown the packed header as a member instead.
func (z *sevenZip) unpackHeader(stored []byte, password string) ([]byte, error) {
	if stored[0] != idEncodedHeader {
		return stored, nil
	}
	asMember := slices.Concat([]byte{idHeader, idMainStreams}, stored[1:], []byte{idFiles, 1, idEnd, idEnd})
	walk, err := checkHeader(asMember, z.expectListed)
	if err != nil {
		return nil, err
	}
	if len(walk.folders) != 1 {
		return nil, errHeader
	}
	folder := walk.folders[0]
	if folder.size > maxSevenZipHeader {
		return nil, tooLarge("its header claims more than %s", bytesText(maxSevenZipHeader))
	}
	if err := z.reserve(folder.memory + folder.size*headerCopies); err != nil {
		return nil, err
	}
	r, err := z.openWithHeader(asMember, password)
	if err != nil {
		return nil, err
	}
	z.ends = map[int64]bool{}
	defer func() { z.ends = nil }()
	var header []byte
	member, err := openSevenZipMember(r.File[0])
	if err == nil {
		defer member.Close()
		header, err = io.ReadAll(io.LimitReader(member, folder.size+1))
	}
	if folder.encrypted && (err != nil || len(header) < 2 || header[0] != idHeader || header[1] > idFiles) {
		return nil, errPassword
	}
	return header, err
}

func (z *sevenZip) claimPacked(header *headerWalk) {
	for _, packed := range header.packed {
		z.claim(packed.start, packed.end)
	}
}

// openWithHeader opens the archive as if header were its own.
func (z *sevenZip) openWithHeader(header []byte, password string) (*sevenzip.Reader, error) {
	body := from(z.data, sevenZipStart)
	pointer := le.AppendUint64(nil, uint64(body.Size()))
	pointer = le.AppendUint64(pointer, uint64(len(header)))
	pointer = le.AppendUint32(pointer, crc32.ChecksumIEEE(header))
	start := le.AppendUint32([]byte(sevenZipMagic+"\x00\x04"), crc32.ChecksumIEEE(pointer))
	joined := Join(Literal(append(start, pointer...)), body, Literal(header))
	return sevenzip.NewReaderWithPassword(sevenZipSource{z, joined}, joined.Size(), password)
}

// sevenZipSource claims what the decompressors read, which leaves out whatever a packed stream has after its data.
type sevenZipSource struct {
	*sevenZip
	joined io.ReaderAt
}

func (s sevenZipSource) ReadAt(p []byte, offset int64) (int, error) {
	if s.ends == nil { // no decompressor is at work
		return s.joined.ReadAt(p, offset)
	}
	// The library reads through a buffer, which would take in a short stream's end unasked, and which allows a short read.
	if s.ends[offset+int64(len(p))] && len(p) > minContainer {
		p = p[:len(p)/2]
	}
	n, err := s.joined.ReadAt(p, offset)
	s.claim(offset, offset+int64(n))
	return n, err
}
