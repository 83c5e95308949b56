package intake

import (
	"runtime"
	"time"
)

// A budget is what one input may still spend, on members at any depth.
type budget struct {
	bytes    int64
	members  int
	refusals int
	// idle counts the parts of mail that were read and gave no member.
	idle int
	// memory is what the decompressors of all the open containers have reserved.
	memory int64
	// guesses are the passwords that mail suggests.
	guesses guesses
	// stop comes from the caller, and ends the walk, not just this input.
	stop error
}

const (
	// maxRefusals is how many members may be too large before the input is given up as a bomb.
	maxRefusals = 16

	// maxDictionary bounds what a decompressor may allocate on a header's word. It is 7-Zip's largest preset.
	maxDictionary = 256 << 20
	// maxMemory bounds the decompressors that one input has open, one inside another.
	maxMemory = maxDictionary + 96<<20
	// freeMemory is how much of that an input may use without holding [largeMemory].
	freeMemory = 20 << 20
	// collectBefore is the size of reservation before which garbage is collected, as that may hold the last such dictionary.
	collectBefore = 64 << 20
)

// largeMemory is a lock that lets one input in the process at a time use more than freeMemory.
// A pool of bytes would deadlock, since a nest asks for more while it holds some.
var largeMemory = make(chan struct{}, 1)

// reserve sets how much memory this container's decompressors take from now on. It is given back when the listing ends.
func (a *archive) reserve(size int64) error {
	total := a.budget.memory - a.reserved + size
	if total > maxMemory {
		return tooLarge("unpacking it and the archives around it takes %s of memory, and the limit is %s; unpack the outer ones first",
			bytesText(total), bytesText(maxMemory))
	}
	if total > freeMemory && a.budget.memory <= freeMemory {
		select {
		case largeMemory <- struct{}{}:
		case <-a.ctx.Done():
			return a.ctx.Err()
		case <-time.After(a.Limits.Time):
			return tooLarge("it waited for memory for longer than the limit of %v; raise --timeout", a.Limits.Time)
		}
	}
	if total <= freeMemory && a.budget.memory > freeMemory {
		<-largeMemory
	}
	if size >= collectBefore {
		runtime.GC()
	}
	a.budget.memory = total
	a.reserved = size
	return nil
}

// release gives back what the container has reserved.
func (a *archive) release() {
	_ = a.reserve(0) // asking for less cannot fail
}

// checkDictionary refuses a dictionary that is over the limit.
func checkDictionary(size int64) error {
	if size > maxDictionary {
		return tooLarge("it asks for a dictionary of %s, and the limit is %s", bytesText(size), bytesText(maxDictionary))
	}
	return nil
}

// expect refuses a container that says it has more members than are left to spend.
func (a *archive) expect(members uint64) error {
	if members > uint64(a.budget.members) {
		return tooLarge("it has more than %d members, and the rest were skipped; raise --max-members", a.Limits.Members)
	}
	return nil
}

// spendMember pays for one member.
func (a *archive) spendMember() error {
	if err := a.expect(1); err != nil {
		return err
	}
	a.budget.members--
	return nil
}

// skip pays for bytes that are read only to get past them.
func (a *archive) skip(size int64) error {
	if size > a.budget.bytes {
		return a.errExpanded("; the remaining members were skipped")
	}
	a.budget.bytes -= size
	return a.ctx.Err()
}

func (a *archive) errExpanded(more string) error {
	return tooLarge("the archive expands past the limit of %s, as a bomb does%s; raise --max-expanded", bytesText(a.Limits.Expanded), more)
}
