package deflate64

import (
	"errors"
	"io"
	"slices"
	"sync"
)

const maxCodeLength = 15

// A bitReader reads bits, the lowest first. It keeps its first error.
type bitReader struct {
	source io.ByteReader
	held   int
	count  int // of the bits held, which is below 8 between calls
	err    error
}

func (r *bitReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *bitReader) bits(n int) int {
	for r.count < n {
		b, err := r.source.ReadByte()
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		r.fail(err)
		r.held |= int(b) << r.count
		r.count += 8
	}
	value := r.held & (1<<n - 1)
	r.held >>= n
	r.count -= n
	return value
}

// A huffman is a canonical code: for each length, its symbols in order.
type huffman [maxCodeLength + 1][]uint16

func newHuffman(lengths []byte) *huffman {
	h := new(huffman)
	for symbol, length := range lengths {
		if length > 0 {
			h[length] = append(h[length], uint16(symbol))
		}
	}
	return h
}

func (r *bitReader) symbol(h *huffman) int {
	rank := 0 // among the codes of this length or more
	held, count := r.held, r.count
	for i := 1; i < len(h); i++ {
		if count == 0 {
			r.held, r.count = 0, 0
			held, count = r.bits(8), 8
		}
		rank = rank<<1 | held&1
		held >>= 1
		count--
		if rank < len(h[i]) {
			r.held, r.count = held, count
			return int(h[i][rank])
		}
		rank -= len(h[i])
	}
	r.fail(ErrCorrupt)
	return 0
}

func repeat(length byte, count int) []byte { return slices.Repeat([]byte{length}, count) }

var fixedCodes = sync.OnceValues(func() (literals, distances *huffman) {
	lengths := slices.Concat(repeat(8, 144), repeat(9, 112), repeat(7, 24), repeat(8, 8))
	return newHuffman(lengths), newHuffman(repeat(5, 32))
})

func (r *bitReader) dynamicCodes() (literals, distances *huffman) {
	const repeatLast, fewZeros, manyZeros = 16, 17, 18
	order := []int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	literalCount := 257 + r.bits(5)
	total := literalCount + 1 + r.bits(5)
	codeLengths := make([]byte, len(order))
	for _, symbol := range order[:4+r.bits(4)] {
		codeLengths[symbol] = byte(r.bits(3))
	}
	code := newHuffman(codeLengths)

	lengths := make([]byte, 0, total)
	for len(lengths) < total && r.err == nil {
		switch symbol := r.symbol(code); {
		case symbol < repeatLast:
			lengths = append(lengths, byte(symbol))
		case symbol == fewZeros:
			lengths = append(lengths, repeat(0, 3+r.bits(3))...)
		case symbol == manyZeros:
			lengths = append(lengths, repeat(0, 11+r.bits(7))...)
		case len(lengths) == 0:
			r.fail(ErrCorrupt)
		default:
			lengths = append(lengths, repeat(lengths[len(lengths)-1], 3+r.bits(2))...)
		}
	}
	if len(lengths) != total {
		r.fail(ErrCorrupt)
		return nil, nil
	}
	return newHuffman(lengths[:literalCount]), newHuffman(lengths[literalCount:])
}
