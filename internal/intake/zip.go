package intake

import (
	"archive/zip"
	"bufio"
	"cmp"
	"errors"
	"strings"

	"github.com/malkin-project/malkin/internal/view"
)

func listZip(a *archive) error {
	d, err := findZipDirectory(a.data)
	if err != nil {
		return err
	}
	if d == nil && hasAt(peek(a.data, 0, 4), 0, zipCentralMagic) {
		return a.staleZipDirectory()
	}
	if d == nil {
		return a.zipWithoutDirectory()
	}
	allowed := a.budget.members
	if !d.measure(a.data, allowed) {
		return cmp.Or(a.zipWithoutDirectory(), errZipRecord)
	}
	count := 0
	err = a.eachZipRecord(d, func(central *zipRecord) error {
		count++
		if count > allowed { // folders count too
			return a.expect(uint64(count))
		}
		return a.listedZipEntry(d, central)
	})
	if err != nil {
		return err
	}
	a.claim(d.records.start, d.records.end)
	a.claim(d.end.start, d.comment.end)
	if err := a.apkSigningBlock(d.records.start); err != nil {
		return err
	}
	return a.field("comment", section(a.data, d.comment.start, d.comment.end))
}

func (a *archive) eachZipRecord(d *zipDirectory, visit func(*zipRecord) error) error {
	r := bufio.NewReader(section(a.data, d.records.start, d.records.end))
	for offset := d.records.start; offset < d.records.end; {
		central, err := readZipRecord(r, zipCentralMagic)
		if err != nil {
			return err
		}
		if err := visit(central); err != nil {
			return err
		}
		offset += central.length
	}
	return nil
}

func (a *archive) listedZipEntry(d *zipDirectory, central *zipRecord) error {
	if err := a.zipFields(central); err != nil {
		return err
	}
	offset := d.base + int64(central.offset)
	if d.isSplit && central.volume < len(a.volumes) {
		offset = a.volumes[central.volume].start + int64(central.offset)
	}
	local, err := readZipRecord(from(a.data, offset), zipLocalMagic)
	if offset < 0 {
		err = errZipRecord
	}
	if err != nil && d.isSplit {
		err = errVolumeMissing
	}
	if err != nil {
		return a.yieldMember(central.Name, a.failed(err))
	}
	_, err = a.zipEntry(offset, local, central)
	return err
}

// zipWithoutDirectory lists entries by their own headers. An entry that a directory leaves out comes here as stray bytes.
func (a *archive) zipWithoutDirectory() error {
	var offset int64
	if hasAt(peek(a.data, 0, 4), 0, zipDescriptorMagic) {
		offset = int64(len(zipDescriptorMagic))
	}
	for hasAt(peek(a.data, offset, 4), 0, zipLocalMagic) {
		local, err := readZipRecord(from(a.data, offset), zipLocalMagic)
		if err != nil {
			return err
		}
		if local.Flags&zipHasDescriptor != 0 {
			if err := local.readDescriptor(from(a.data, offset+local.length)); err != nil {
				return err
			}
		}
		if err := a.spendOnZipFolder(local); err != nil {
			return err
		}
		if offset, err = a.zipEntry(offset, local, local); err != nil {
			return err
		}
	}
	if hasAt(peek(a.data, offset, 4), 0, zipCentralMagic) { // another program may find other entries through it
		return errors.New("its directory cannot be read")
	}
	return nil
}

// staleZipDirectory claims a directory that was left behind when a zip was updated in place. It comes here as stray bytes.
func (a *archive) staleZipDirectory() error {
	var offset int64
	for r := bufio.NewReader(a.data); ; {
		central, err := readZipRecord(r, zipCentralMagic)
		if err != nil {
			break
		}
		if err := a.zipFields(central); err != nil {
			return err
		}
		offset += central.length
	}
	if hasAt(peek(a.data, offset, 4), 0, zipEndMagic) {
		offset += zipEndSize
	}
	a.claim(0, offset)
	return nil
}

// spendOnZipFolder counts a folder as a member, as a directory's length does.
func (a *archive) spendOnZipFolder(z *zipRecord) error {
	if !z.isFolder() {
		return nil
	}
	return a.spendMember()
}

// isFolder reports a folder that has no compressed data to hide a file in.
func (z *zipRecord) isFolder() bool {
	return strings.HasSuffix(z.Name, "/") && z.UncompressedSize64 == 0 && (z.Method == zip.Store || z.CompressedSize64 < view.MinSize)
}

// zipEntry claims and yields the entry at an offset, as the record z describes it, and returns its end.
func (a *archive) zipEntry(offset int64, local, z *zipRecord) (int64, error) {
	if marksPackage(z.Name) {
		a.file.Package = true
	}
	if err := a.zipFields(local); err != nil {
		return 0, err
	}
	start := offset + local.length
	end := start + int64(z.CompressedSize64)
	next := end + z.descriptorLength(peek(a.data, end, 16), local.zip64)
	if z.isFolder() {
		a.claim(offset, start)
		a.claim(end, next)
		return next, nil
	}
	a.claim(offset, next)
	return next, a.zipMember(&z.FileHeader, section(a.data, start, end))
}

// zipFields passes on a record's free-form fields. It pays for them, as many entries can share one record.
func (a *archive) zipFields(z *zipRecord) error {
	if err := a.skip(z.length); err != nil {
		return err
	}
	if err := a.label([]byte(z.Name)); err != nil {
		return err
	}
	if err := a.extraFields(z.Extra); err != nil {
		return err
	}
	return a.field("comment", Literal([]byte(z.Comment)))
}
