package cab

import (
	"errors"
	"slices"
)

// LZX has blocks of its own, which run across those of the cabinet. Here the cabinet's are called frames.

const (
	verbatimBlock = 1
	alignedBlock  = 2
	storedBlock   = 3

	literals      = 256
	lengthSymbols = 249
)

var errLZX = errors.New("its LZX data is malformed")

type lzx struct {
	in      bitReader
	window  int
	history []byte // ends with the frame that is being decoded
	done    int64  // the bytes of the frames before it
	recent  [3]int // the distances of the last matches

	// callRange is the size within which the targets of x86 calls were made absolute, or 0.
	callRange int32

	blockKind, blockLeft int
	padded               bool // a byte follows the stored block, to make its size even

	mainLengths, lengthLengths []byte
	main, length, aligned      huffman
}

func newLZX(windowBits int) (decoder, error) {
	slotsByWindow := map[int]int{15: 30, 16: 32, 17: 34, 18: 36, 19: 38, 20: 42, 21: 50}
	slots, ok := slotsByWindow[windowBits]
	if !ok {
		return nil, errLZX
	}
	z := &lzx{
		window:        1 << windowBits,
		recent:        [3]int{1, 1, 1},
		mainLengths:   make([]byte, literals+8*slots),
		lengthLengths: make([]byte, lengthSymbols),
	}
	return z.frame, nil
}

func (z *lzx) frame(out, block []byte) (unused int, err error) {
	z.in = bitReader{data: block}
	if z.done == 0 && z.in.read(1) == 1 {
		z.callRange = int32(z.in.read(16)<<16 | z.in.read(16))
	}
	if len(z.history) > 2*z.window {
		z.history = slices.Delete(z.history, 0, len(z.history)-z.window)
	}
	start := len(z.history)
	for left := len(out); left > 0; {
		if z.blockLeft == 0 {
			if err := z.startBlock(); err != nil {
				return 0, err
			}
		}
		size := min(left, z.blockLeft)
		if z.blockKind == storedBlock {
			z.history = append(z.history, z.in.bytes(size)...)
		} else {
			z.decode(size)
		}
		if z.in.failed() {
			return 0, errLZX
		}
		left -= size
		z.blockLeft -= size
	}
	unused = z.in.bytesLeft()
	if z.blockLeft == 0 && z.padded && unused > 0 {
		z.padded = false
		unused--
	}
	copy(out, z.history[start:])
	z.restoreCalls(out)
	z.done += int64(len(out))
	return unused, nil
}

func (z *lzx) startBlock() error {
	if z.padded {
		z.in.bytes(1)
	}
	z.blockKind = z.in.read(3)
	z.blockLeft = z.in.read(16)<<8 | z.in.read(8)
	z.padded = z.blockKind == storedBlock && z.blockLeft%2 == 1
	switch z.blockKind {
	case storedBlock:
		z.in.align()
		for i := range z.recent {
			z.recent[i] = int(le.Uint32(z.in.bytes(4)))
		}
	case alignedBlock:
		z.aligned = z.readPlainCode(8, 3)
		fallthrough
	case verbatimBlock:
		z.readLengths(z.mainLengths[:literals])
		z.readLengths(z.mainLengths[literals:])
		z.readLengths(z.lengthLengths)
		z.main = newHuffman(z.mainLengths)
		z.length = newHuffman(z.lengthLengths)
	default:
		return errLZX
	}
	return nil
}

func (z *lzx) readPlainCode(symbols, width int) huffman {
	lengths := make([]byte, symbols)
	for i := range lengths {
		lengths[i] = byte(z.in.read(width))
	}
	return newHuffman(lengths)
}

// readLengths updates the lengths of a code, which are given as changes from those of the block before.
func (z *lzx) readLengths(lengths []byte) {
	const fewZeros, manyZeros, repeated = 17, 18, 19
	pretree := z.readPlainCode(20, 4)
	for len(lengths) > 0 {
		count, length := 1, 0
		switch symbol := z.in.symbol(&pretree); symbol {
		case fewZeros:
			count = 4 + z.in.read(4)
		case manyZeros:
			count = 20 + z.in.read(5)
		case repeated:
			count = 4 + z.in.read(1)
			symbol = z.in.symbol(&pretree)
			fallthrough
		default:
			length = (int(lengths[0]) - symbol + 2*17) % 17
		}
		count = min(count, len(lengths))
		for i := range count {
			lengths[i] = byte(length)
		}
		lengths = lengths[count:]
	}
}

// decode adds size bytes of literals and matches to the history.
func (z *lzx) decode(size int) {
	const minMatch, longMatch = 2, 7
	end := len(z.history) + size
	for len(z.history) < end && !z.in.failed() {
		symbol := z.in.symbol(&z.main)
		if symbol < literals {
			z.history = append(z.history, byte(symbol))
			continue
		}
		length := symbol % 8
		if length == longMatch {
			length += z.in.symbol(&z.length)
		}
		length += minMatch
		distance := z.distance((symbol - literals) / 8)
		if distance <= 0 || distance > len(z.history) || len(z.history)+length > end {
			z.in.invalid = true
			return
		}
		from := len(z.history) - distance
		for stop := len(z.history) + length; len(z.history) < stop; {
			available := z.history[from:]
			z.history = append(z.history, available[:min(len(available), stop-len(z.history))]...)
		}
	}
}

func (z *lzx) distance(slot int) int {
	if slot < len(z.recent) {
		z.recent[0], z.recent[slot] = z.recent[slot], z.recent[0]
		return z.recent[0]
	}
	// Each two slots have one more extra bit, up to 17.
	extra := slot/2 - 1
	base := (2 + slot%2) << extra
	if extra > 17 {
		extra = 17
		base = (slot - 34) << extra
	}
	distance := base - 2
	if z.blockKind == alignedBlock && extra >= 3 {
		distance += z.in.read(extra-3) << 3
		distance += z.in.symbol(&z.aligned)
	} else {
		distance += z.in.read(extra)
	}
	z.recent = [3]int{distance, z.recent[0], z.recent[1]}
	return distance
}

// restoreCalls makes the targets of x86 calls relative again.
func (z *lzx) restoreCalls(frame []byte) {
	const call, untouchedEnd, untouchedFrom = 0xe8, 10, 1 << 30
	if z.callRange == 0 || z.done >= untouchedFrom {
		return
	}
	for i := 0; i < len(frame)-untouchedEnd; i++ {
		if frame[i] != call {
			continue
		}
		position := int32(z.done) + int32(i)
		target := int32(le.Uint32(frame[i+1:]))
		switch {
		case target >= 0 && target < z.callRange:
			target -= position
		case target < 0 && target >= -position:
			target += z.callRange
		}
		le.PutUint32(frame[i+1:], uint32(target))
		i += 4
	}
}
