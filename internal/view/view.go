// Package view turns a file into the three inert grey images that the networks
// look at and the tokens that the index does, and reads and writes those views.
package view

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/malkin-project/malkin/internal/tokens"
)

// Sides of the three square views, and their sizes in pixels.
const (
	PlotSide  = 224
	HeadSide  = 32
	PairsSide = 64

	PlotSize  = PlotSide * PlotSide
	HeadSize  = HeadSide * HeadSide
	PairsSize = PairsSide * PairsSide
)

// MinSize is the length in bytes of the smallest file worth classifying.
const MinSize = 64

// Views holds one sample's images, row by row. Head and Pairs are nil for a
// sample known only by its plot.
type Views struct {
	Plot, Head, Pairs []byte
	// Width is how the plot was rendered, where that is known.
	Width RowWidth
	// Tokens is nil if they are not known.
	Tokens *tokens.Tokens
	// SHA256 is the hash of the sample itself, or zero if that is not known.
	SHA256 [32]byte
}

// Complete reports whether all three images are there.
func (v *Views) Complete() bool { return v.Head != nil && v.Pairs != nil }

// Digest identifies a sample by its pixels, which a file shares with its rendered views.
// The digest of several views is the exclusive or of theirs.
func (v *Views) Digest() (digest uint64) {
	for _, image := range v.Images() {
		if *image != nil {
			sum := sha256.Sum256(*image)
			digest ^= binary.BigEndian.Uint64(sum[:])
		}
	}
	return digest
}

// RowWidth is the number of bytes in a row of the plot before it is resized.
type RowWidth int

// Row widths with a meaning of their own.
const (
	UnknownWidth RowWidth = 0
	Nataraj      RowWidth = -1 // chosen by the file's size
	DefaultWidth RowWidth = 256
	maxWidth     RowWidth = 16384
)

// For returns the width in bytes for a file of the given length.
func (w RowWidth) For(length int64) int {
	if w != Nataraj {
		return int(w)
	}
	for _, step := range [][2]int64{{10, 32}, {30, 64}, {60, 128}, {100, 256}, {200, 384}, {500, 512}, {1000, 768}} {
		if length < step[0]<<10 {
			return int(step[1])
		}
	}
	return 1024
}

func (w RowWidth) String() string {
	switch w {
	case UnknownWidth:
		return "unknown"
	case Nataraj:
		return "nataraj"
	}
	return strconv.Itoa(int(w))
}

// MarshalText implements [encoding.TextMarshaler].
func (w RowWidth) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (w *RowWidth) UnmarshalText(text []byte) error {
	switch s := strings.ToLower(string(text)); s {
	case "unknown":
		*w = UnknownWidth
	case "nataraj":
		*w = Nataraj
	default:
		n, err := strconv.Atoi(s)
		if err != nil || n < 1 || n > int(maxWidth) {
			return fmt.Errorf("row width %q is neither nataraj nor a number from 1 to %d", text, maxWidth)
		}
		*w = RowWidth(n)
	}
	return nil
}
