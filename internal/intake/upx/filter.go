package upx

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// A filter made the targets of calls absolute, so that the code would compress better.
type filter struct {
	id byte
	// tag is the first byte of each x86 target that was changed.
	tag byte
}

// The filters.
const (
	noFilter = 0

	// These change every x86 call, jump, or both.
	allCalls, allJumps, allBoth                      = 0x11, 0x12, 0x13
	allCallsSwapped, allJumpsSwapped, allBothSwapped = 0x14, 0x15, 0x16
	// These change and tag those that stay within the code.
	taggedCalls, taggedJumps, taggedBoth = 0x24, 0x25, 0x26
	taggedBothAlso                       = 0x46
	taggedBranches                       = 0x49 // conditional jumps too

	armCalls, armBigEndianCalls, arm64Calls = 0x50, 0x51, 0x52
)

const opCall, opJump = 0xe8, 0xe9

// undo restores code that lay at the address base when it was filtered.
func (f filter) undo(code []byte, base uint32) error {
	switch f.id {
	case noFilter:
	case allCalls, allJumps, allBoth, allCallsSwapped, allJumpsSwapped, allBothSwapped,
		taggedCalls, taggedJumps, taggedBoth, taggedBothAlso, taggedBranches:
		f.undoX86(code, base)
	case armCalls:
		undoARM(code, base, le, 0x0f000000, 0x0b000000, 1<<24-1)
	case armBigEndianCalls:
		undoARM(code, base, binary.BigEndian, 0x0f000000, 0x0b000000, 1<<24-1)
	case arm64Calls:
		undoARM(code, base, le, 0x7c000000, 0x14000000, 1<<26-1)
	default:
		return fmt.Errorf("its code is still under filter %#x, which is not supported", f.id)
	}
	return nil
}

func (f filter) undoX86(code []byte, base uint32) {
	var changes [256]bool
	changes[opCall] = f.id != allJumps && f.id != allJumpsSwapped && f.id != taggedJumps
	changes[opJump] = f.id != allCalls && f.id != allCallsSwapped && f.id != taggedCalls
	for op := 0x80; op <= 0x8f; op++ {
		changes[op] = f.id == taggedBranches
	}
	tagged := f.id >= taggedCalls
	lastEnd := 0
	for at := 0; at < len(code)-5; at++ {
		if tagged {
			skipped := bytes.IndexByte(code[at+1:len(code)-4], f.tag)
			if skipped < 0 {
				break
			}
			at += skipped
		}
		op := code[at]
		if !changes[op] {
			continue
		}
		if op < opCall && (at == lastEnd || code[at-1] != 0x0f) {
			continue
		}
		field := code[at+1:]
		target := binary.BigEndian.Uint32(field)
		if tagged {
			target &= 1<<24 - 1
		} else if f.id < allCallsSwapped {
			target = le.Uint32(field)
		}
		le.PutUint32(field, target-uint32(at+1)-base)
		at += 4
		lastEnd = at + 1
	}
}

func undoARM(code []byte, base uint32, order binary.ByteOrder, opMask, op, targetMask uint32) {
	for at := 0; at < len(code)-4; at += 4 {
		word := order.Uint32(code[at:])
		if word&opMask == op {
			target := word - uint32(at/4) - base
			order.PutUint32(code[at:], word&^targetMask|target&targetMask)
		}
	}
}

// guessFilter tells the filter of x86 code from its calls, for a file whose header has been wiped.
// Under a filter, most calls go on with the tag, and then with the top byte of a place in the code.
func guessFilter(code []byte) filter {
	var calls, jumps, branches [256]int
	for at := 1; at < len(code)-5; at++ {
		if int(binary.BigEndian.Uint32(code[at+1:])&(1<<24-1)) >= len(code) {
			continue
		}
		switch op, next := code[at], code[at+1]; {
		case op == opCall:
			calls[next]++
		case op == opJump:
			jumps[next]++
		case op&0xf0 == 0x80 && code[at-1] == 0x0f:
			branches[next]++
		}
	}
	tag := slices.Index(calls[:], slices.Max(calls[:]))
	mostlyTagged := func(counts *[256]int) bool {
		total := 0
		for _, n := range counts {
			total += n
		}
		return 2*counts[tag] > total
	}
	switch {
	case !mostlyTagged(&calls):
		return filter{}
	case mostlyTagged(&branches):
		return filter{taggedBranches, byte(tag)}
	case mostlyTagged(&jumps):
		return filter{taggedBoth, byte(tag)}
	}
	return filter{taggedCalls, byte(tag)}
}
