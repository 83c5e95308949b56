package intake

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/malkin-project/malkin/result"
)

// Whichever volume of a split archive is met first stands for all of them, and has the members.

var errVolumeMissing = errors.New("it is part of a split archive, and a volume is missing; scan the volumes together, in one folder")

// A volumeFolder is where a file's sibling volumes lie: the disk, or the archive that holds them.
type volumeFolder struct {
	// open returns the file of this name, which the caller closes, or nil.
	open func(name string) *File
	// read has the volumes that were read with an earlier one, and are still to be met.
	read map[string]volumeOutcome
}

type volumeOutcome struct {
	opener, format string
	isComplete     bool
}

func newVolumeFolder(open func(string) *File) *volumeFolder {
	return &volumeFolder{open: open, read: map[string]volumeOutcome{}}
}

// openDiskVolume opens only regular files, as a walk through a folder does.
func openDiskVolume(name string) *File {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f := openDisk(name, "")
	if f.Err != nil {
		return nil
	}
	return f
}

// openVolumes looks into a file as a volume of a split archive, and reports whether it is one.
func (w *walker) openVolumes(f *File, b *budget) bool {
	folder, name := w.diskVolumes, filepath.Clean(f.Disk)
	if f.Disk == "" {
		folder, name = f.siblings, f.siblingName
	}
	if folder == nil || !mayBeVolume(name, f.Untimed()) {
		return false
	}
	if outcome, ok := folder.read[name]; ok {
		delete(folder.read, name)
		if outcome.isComplete {
			f.Container = outcome.format
		} else {
			w.openLoneVolume(f, b, fmt.Errorf("it is a volume of %s, which was not fully scanned", outcome.opener))
		}
		return true
	}

	scheme := volumeSchemeOf(name)
	names, volumes := folder.gather(scheme, name, f)
	defer func() {
		for _, volume := range volumes {
			if volume != f {
				volume.Close()
			}
		}
	}()
	if len(volumes) < 2 || !slices.Contains(volumes, f) {
		if scheme.isSure || scheme.last != "" && len(volumes) > 0 {
			w.openLoneVolume(f, b, errVolumeMissing)
			return true
		}
		return false
	}
	split := splitFormat(volumes)
	if split == nil {
		return false
	}
	for _, volume := range volumes {
		if volume != f && f.Disk != "" {
			b.bytes += 10 * volume.Size
			f.Stamp += "\x00" + volume.Stamp
		}
	}
	w.open(f, split, b)
	for _, other := range names {
		if other != name && f.Container != "" {
			folder.read[other] = volumeOutcome{opener: baseName(f.Name), format: split.name, isComplete: f.Err == nil}
		}
	}
	return true
}

// openLoneVolume looks into a volume as into any file. If that finds no container, the file is partial.
func (w *walker) openLoneVolume(f *File, b *budget, why error) {
	format := recogniseFile(f)
	w.open(f, format, b)
	if format == nil {
		f.Status, f.Err = result.Partial, why
	}
}

// gather opens the volumes up to the first that is missing. The file f, of this name, is open already.
func (folder *volumeFolder) gather(scheme *volumeScheme, name string, f *File) (names []string, volumes []*File) {
	open := func(other string) *File {
		if other == name {
			return f
		}
		return folder.open(other)
	}
	var last *File
	if scheme.last != "" {
		if last = open(scheme.last); last == nil {
			return nil, nil
		}
		if last != f && !endsSplitZip(last.Untimed()) {
			last.Close()
			return nil, nil
		}
	}
	for i := range maxVolumes {
		volume := open(scheme.name(i))
		if volume == nil {
			break
		}
		names, volumes = append(names, scheme.name(i)), append(volumes, volume)
	}
	if last != nil {
		names, volumes = append(names, scheme.last), append(volumes, last)
	}
	return names, volumes
}

// splitFormat returns the format that lists the volumes as one file, or nil if they start with no container.
func splitFormat(volumes []*File) *format {
	var parts []*io.SectionReader
	var spans []span
	var offset int64
	for _, volume := range volumes {
		parts = append(parts, volume.Untimed())
		spans = append(spans, span{offset, offset + volume.Size})
		offset += volume.Size
	}
	whole := Join(parts...)
	start := peek(whole, 0, startSize)
	inner := recognise(start, whole)
	if inner == nil || inner.list == nil {
		return nil
	}
	list := func(a *archive) error {
		a.data, a.volumes = whole, spans
		return inner.list(a)
	}
	return &format{name: inner.name, list: list}
}
