package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/malkin-project/malkin/internal/view"
)

// A made-up sample is noise of its own, with its family's block of noise somewhere past the first kilobyte.
const (
	SampleSize = 12_000
	BlockSize  = 2048
)

// Sample returns the i-th sample of a made-up family, and the offset of its block.
func Sample(family string, i int) (data []byte, offset int) {
	data = Bytes(fmt.Sprint(family, " ", i), SampleSize)
	offset = view.HeadSize + int(view.Mix(uint64(data[0])<<8|uint64(data[1]))%(SampleSize-BlockSize-view.HeadSize))
	copy(data[offset:], slices.Repeat(Bytes(family, BlockSize/16), 16))
	return data, offset
}

// Write writes a file and the folders above it, and returns its path.
func Write(data []byte, path ...string) string {
	name := filepath.Join(path...)
	Check(os.MkdirAll(filepath.Dir(name), 0o777))
	Check(os.WriteFile(name, data, 0o666))
	return name
}

// Families writes n samples of each made-up family into class folders under dir, and returns dir.
func Families(dir string, n int, families ...string) string {
	for _, family := range families {
		for i := range n {
			data, _ := Sample(family, i)
			Write(data, dir, family, fmt.Sprintf("%s-%02d.bin", family, i))
		}
	}
	return dir
}
