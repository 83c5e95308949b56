package train

import (
	"fmt"
	"os"
	"runtime/debug"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

// resident returns the megabytes that the process holds, once the garbage is gone.
func resident() int {
	var size, pages int
	debug.FreeOSMemory()
	kit.Must(fmt.Sscan(string(kit.Must(os.ReadFile("/proc/self/statm"))), &size, &pages))
	return pages * os.Getpagesize() >> 20
}

func TestMemoryDoesNotGrowWithTheSteps(t *testing.T) {
	var held []int
	o := Options{Settings: with("epochs=40")}
	o.Progress.OnNote = func(string) { held = append(held, resident()) }
	kit.Must(Run(t.Context(), families(t, 24, "A", "B"), o))
	if early, late := held[len(held)/4], held[len(held)-2]; len(held) < 30 || late > early+30 {
		t.Errorf("megabytes after each epoch: %v", held)
	}
}
