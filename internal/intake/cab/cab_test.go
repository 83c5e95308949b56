package cab

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

// An lzxWriter makes up LZX data, since no free program writes it into a cabinet.
type lzxWriter struct {
	*rand.Rand
	frames  [][]byte
	frame   []byte
	word    uint16
	count   int
	written int // of content
	// previous holds the lengths of the main code and of the length code in the block before.
	previous [2][]int
}

func (w *lzxWriter) bits(value, width int) {
	for width--; width >= 0; width-- {
		w.word = w.word<<1 | uint16(value>>width&1)
		w.count++
		if w.count%16 == 0 {
			w.frame = le.AppendUint16(w.frame, w.word)
		}
	}
}

// flatCode returns a symbol's code, in the complete code of so many symbols whose lengths differ by one at most.
func flatCode(symbol, symbols int) (code, length int) {
	for 1<<length < symbols {
		length++
	}
	short := 1<<length - symbols
	if symbol < short {
		return symbol, length - 1
	}
	return symbol + short, length
}

func (w *lzxWriter) lengths(previous []int, first, end int) {
	for symbol := range 20 {
		_, length := flatCode(symbol, 20)
		w.bits(length, 4)
	}
	for symbol := first; symbol < end; symbol++ {
		_, length := flatCode(symbol, len(previous))
		w.bits(flatCode((previous[symbol]-length+17)%17, 20))
		previous[symbol] = length
	}
}

func (w *lzxWriter) wrote(size int) {
	w.written += size
	if w.written%blockSize == 0 {
		w.bits(0, -w.count&15)
		w.frames = append(w.frames, w.frame)
		w.frame = nil
	}
}

func (w *lzxWriter) block(kind, size int) {
	w.bits(kind, 3)
	w.bits(size, 24)
	if kind == storedBlock {
		w.bits(0, 16-w.count%16)
		w.frame = append(w.frame, 1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0)
		for range size {
			w.frame = append(w.frame, w.literal())
			w.wrote(1)
		}
		w.frame = append(w.frame, make([]byte, size%2)...)
		return
	}
	if kind == alignedBlock {
		w.bits(0o33333333, 24) // so that three bits stand for themselves
	}
	main := w.previous[0]
	w.lengths(main, 0, literals)
	w.lengths(main, literals, len(main))
	w.lengths(w.previous[1], 0, lengthSymbols)
	for end := w.written + size; w.written < end; {
		w.token(min(end-w.written, blockSize-w.written%blockSize))
	}
}

// literal favours the bytes of x86 calls.
func (w *lzxWriter) literal() byte { return []byte{0xe8, 0, 0, 0xff, byte(w.Int())}[w.IntN(5)] }

func (w *lzxWriter) token(room int) {
	symbols := len(w.previous[0])
	slot := w.IntN((symbols - literals) / 8)
	extra := min(max(slot/2-1, 0), 17)
	length := 2 + w.IntN(1+w.IntN(256))
	if w.IntN(4) > 0 || length > room || max(4<<extra, (slot-33)<<17) > w.written {
		w.bits(flatCode(int(w.literal()), symbols))
		w.wrote(1)
		return
	}
	w.bits(flatCode(literals+8*slot+min(length-2, 7), symbols))
	if length >= 9 {
		w.bits(flatCode(length-9, lengthSymbols))
	}
	w.bits(w.IntN(1<<extra)&^2, extra)
	w.wrote(length)
}

// lzxCabinet returns a cabinet of one made-up file.
func lzxCabinet(windowBits, slots, frames int) []byte {
	w := &lzxWriter{Rand: rand.New(rand.NewPCG(uint64(windowBits), 1))}
	w.previous = [2][]int{make([]int, literals+8*slots), make([]int, lengthSymbols)}
	w.bits(1, 1)
	w.bits(12_000_000, 32)
	size := frames * blockSize
	for w.written < size {
		w.block(1+w.IntN(3), min(1+w.IntN(50_000), size-w.written))
	}
	const filesAt, blocksAt = 44, 62
	var blocks []byte
	for _, frame := range w.frames {
		blocks = slices.Concat(blocks, make([]byte, 4), le.AppendUint32(nil, uint32(blockSize<<16|len(frame))), frame)
	}
	h := header{Magic: [8]byte([]byte(Magic)), Size: uint32(blocksAt + len(blocks)), FilesAt: filesAt, Version: 0x103, Folders: 1, Files: 1}
	lists := []uint32{blocksAt, uint32(windowBits<<24 | 3<<16 | frames), uint32(size), 0, 0, 0}
	return slices.Concat(kit.Must(binary.Append(nil, le, h)), kit.Must(binary.Append(nil, le, lists)), []byte("a\x00"), blocks)
}

func open(data []byte) (*Cabinet, error) {
	return Open(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func TestLZXGivesWhatCabextractGives(t *testing.T) {
	for _, c := range []struct{ windowBits, slots, frames int }{{15, 30, 9}, {18, 36, 20}, {21, 50, 140}} {
		data, dir := lzxCabinet(c.windowBits, c.slots, c.frames), t.TempDir()
		want := kit.Run(t, dir, "cabextract", "-qp", kit.Write(data, dir, "a.cab"))
		folder := kit.Must(open(data)).Folders[0]
		got, err := io.ReadAll(folder)
		if err != nil || !bytes.Equal(got, want) || folder.Unused != 0 {
			t.Errorf("window of %d bits: %d of %d bytes, %d unused: %v", c.windowBits, len(got), len(want), folder.Unused, err)
		}
	}
}

func FuzzCabinet(f *testing.F) {
	f.Add(lzxCabinet(15, 30, 1)[:2000])
	f.Add(lzxCabinet(16, 32, 1))
	f.Add(lzxCabinet(21, 50, 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		cabinet, err := open(data)
		if err != nil {
			return
		}
		for _, folder := range cabinet.Folders {
			_, _ = io.Copy(io.Discard, folder) // damage is expected
			if folder.Unused < 0 || folder.Unused > int64(len(data)) {
				t.Errorf("%d of %d bytes are unused", folder.Unused, len(data))
			}
		}
	})
}
