package intake

import (
	"bytes"
	"io"

	"github.com/malkin-project/malkin/internal/filetype"
)

// An unopenedError says what a container is or holds that Malkin recognises, but has no reader for.
type unopenedError string

func (e unopenedError) Error() string {
	return string(e) + ", which Malkin cannot open; unpack it and scan what it holds"
}

// recogniseUnopened returns the format of a container that no line of [formats] has matched.
func recogniseUnopened(start []byte, data *io.SectionReader) *format {
	if IsProgram(start) {
		return recogniseInstaller(start, data)
	}
	if len(start) < minContainer { // such as the empty libraries that glibc installs
		return nil
	}
	if known, ok := filetype.Container(start); ok {
		return &format{name: known.Name}
	}
	return nil
}

// recogniseByEnd returns the format of a disk image that has its mark at the end, and starts as what it holds does.
func recogniseByEnd(start []byte, data *io.SectionReader) *format {
	if IsProgram(start) || data.Size() <= diskSector {
		return nil
	}
	end := peek(data, data.Size()-diskSector, 16)
	switch {
	case hasAt(end, 0, "koly\x00\x00\x00\x04\x00\x00\x02\x00"):
		return &format{name: "dmg"}
	case bytes.Contains(end, []byte(vhdMagic)) && vhdFooterAt(data) > 0:
		return &format{name: "vhd", list: listVHD}
	}
	return nil
}
