package view

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"
)

// Cell returns the pixel of the pairs view that counts byte a followed by byte b.
func Cell(a, b byte) int { return int(a>>2)<<6 | int(b>>2) }

type pairCounts [PairsSize]int64

func (c *pairCounts) add(p []byte, scratch *pairTallies) {
	const mask = PairsSize - 1
	for p = c.addVectors(p, scratch); len(p) > 8; p = p[8:] {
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

// smallLogs holds log1p of the small counts, which most are.
var smallLogs = sync.OnceValue(func() *[4096]float64 {
	var logs [4096]float64
	for n := range logs {
		logs[n] = math.Log1p(float64(n))
	}
	return &logs
})

func (c *pairCounts) image() []byte {
	pixels := make([]byte, PairsSize)
	largest := math.Log1p(float64(slices.Max(c[:])))
	if largest == 0 {
		return pixels
	}
	logs := smallLogs()
	for i, n := range c {
		var log float64
		if n < int64(len(logs)) {
			log = logs[n]
		} else {
			log = math.Log1p(float64(n))
		}
		pixels[i] = byte(math.RoundToEven(255 * log / largest))
	}
	return pixels
}
