package dataset

import (
	"errors"
	"os"
	"reflect"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestADamagedEntryIsNeverUsed(t *testing.T) {
	dir := tree(t, "A/a B/b")
	s := load(dir)
	want := kit.Must(s.Views(0))
	path := s.cache.OutputFile(s.Samples[0].stored[0].id)
	whole := kit.Must(os.ReadFile(path))
	flipped := func(at int) []byte {
		data := append([]byte{}, whole...)
		data[at] ^= 1
		return data
	}
	for name, c := range map[string]struct {
		entry []byte
		// foundLate is set for damage that loading does not see.
		foundLate bool
	}{
		"cut short": {entry: whole[:len(whole)-1]},
		"zeros":     {entry: make([]byte, len(whole))},
		"a sketch":  {entry: flipped(headerSection - 1)},
		"the plot":  {flipped(headerSection + 100), true},
		"a token":   {flipped(len(whole) - 10), true},
	} {
		kit.Check(os.WriteFile(path, c.entry, 0o600))
		if c.foundLate {
			if _, err := load(dir).Views(0); !errors.Is(err, errDamagedEntry) {
				t.Errorf("%s: %v", name, err)
			}
		}
		if got, err := load(dir).Views(0); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the views were not made again: %v", name, err)
		}
	}
}
