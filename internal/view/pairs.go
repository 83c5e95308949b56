package view

import (
	"encoding/binary"
	"math"
	"slices"
)

// Cell returns the pixel of the pairs view that counts byte a followed by byte b.
func Cell(a, b byte) int { return int(a>>2)<<6 | int(b>>2) }

type pairCounts [PairsSize]int64

func (c *pairCounts) add(p []byte) {
	const mask = PairsSize - 1
	for p = c.addVectors(p); len(p) > 8; p = p[8:] {
		// Byte i of a and of b are the top six bits of p[i] and p[i+1].
		a := binary.LittleEndian.Uint64(p) >> 2 & 0x3f3f3f3f3f3f3f3f
		b := binary.LittleEndian.Uint64(p[1:]) >> 2 & 0x3f3f3f3f3f3f3f3f
		if a == b { // a run, where eight increments of one cell would wait on each other
			c[(a&63*65)&mask] += 8
			continue
		}
		even := (a&0x00ff00ff00ff00ff)<<6 | b&0x00ff00ff00ff00ff
		odd := (a&0xff00ff00ff00ff00)>>2 | b>>8&0x00ff00ff00ff00ff
		c[even&mask]++
		c[odd&mask]++
		c[even>>16&mask]++
		c[odd>>16&mask]++
		c[even>>32&mask]++
		c[odd>>32&mask]++
		c[even>>48&mask]++
		c[odd>>48&mask]++
	}
	for i := 1; i < len(p); i++ {
		c[Cell(p[i-1], p[i])]++
	}
}

func (c *pairCounts) image() []byte {
	pixels := make([]byte, PairsSize)
	largest := math.Log1p(float64(slices.Max(c[:])))
	var known [512]byte // most counts are small, and the logarithm is the cost here
	for i, n := range c {
		switch {
		case n == 0:
		case n < int64(len(known)) && known[n] != 0:
			pixels[i] = known[n]
		default:
			pixels[i] = byte(math.RoundToEven(255 * math.Log1p(float64(n)) / largest))
			if n < int64(len(known)) {
				known[n] = pixels[i]
			}
		}
	}
	return pixels
}
