package tokens

import (
	"encoding/binary"
	"hash/crc32"
)

// crcSlack is the capacity that wordHash needs, however short the word.
const crcSlack = 8

var (
	// crcTables[i][b] is what byte b adds to the CRC's register from place i of eight.
	crcTables [8][256]uint32
	// crcStarts[n] is the register after n zeros.
	crcStarts [9]uint32
)

func init() {
	var zeros [8]byte
	for i := range crcTables {
		for b := range crcTables[i] {
			crcTables[i][b] = ^extendHash(^crc32.IEEETable[b], zeros[:7-i])
		}
	}
	for n := range crcStarts {
		crcStarts[n] = ^extendHash(0, zeros[:n])
	}
}

// extendHash returns the hash of a word that goes on with more letters.
func extendHash(hash uint32, more []byte) uint32 { return crc32.Update(hash, crc32.IEEETable, more) }

// wordHash returns the CRC-32 (IEEE) of a text that is not empty.
// Package crc32 takes texts as short as most words a byte at a time; this takes eight bytes in every step.
func wordHash(text []byte) uint32 {
	if len(text) >= 128 {
		return extendHash(0, text)
	}
	// The odd bytes go first, behind zeros, which leave an empty register as it is.
	odd := uint(len(text)-1)%8 + 1
	register := crcStarts[odd] ^ crcStep(binary.LittleEndian.Uint64(text[:crcSlack])<<((64-8*odd)%64))
	for text = text[odd:]; len(text) >= 8; text = text[8:] {
		register = crcStep(binary.LittleEndian.Uint64(text) ^ uint64(register))
	}
	return ^register
}

func crcStep(x uint64) uint32 {
	t := &crcTables
	return t[0][byte(x)] ^ t[1][byte(x>>8)] ^ t[2][byte(x>>16)] ^ t[3][byte(x>>24)] ^
		(t[4][byte(x>>32)] ^ t[5][byte(x>>40)] ^ t[6][byte(x>>48)] ^ t[7][x>>56])
}
