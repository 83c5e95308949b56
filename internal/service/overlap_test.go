package service

import (
	"os"
	"testing"

	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestTheServiceNeverWatchesItsOwnFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"in/deep", "data/blobs/samples", "data/inbox", "split"} {
		kit.Check(os.MkdirAll(dir, 0o700))
	}
	links := map[string]string{"to-in": "in", "to-deep": "in/deep", "to-data": "data", "to-blobs": "data/blobs", "split/blobs": "../in/deep"}
	for link, target := range links {
		kit.Check(os.Symlink(target, link))
	}
	for _, test := range []struct {
		watch, data string
		refused     bool
	}{
		{"in", "in", true}, {"in", "in/new/data", true}, {".", "new", true},
		{"to-in/", "to-in/data", true}, {"to-in", "in/data", true}, {"in", "to-in/data", true}, {"in", "to-deep/data", true},
		{"data/blobs/samples", "to-data", true}, {"to-blobs", "data", true}, {"in", "split", true},
		{"in", "data", false}, {"to-in", "new/data", false}, {"data/inbox", "data", false},
	} {
		if _, err := watchedFolder(test.watch, store.Config{Dir: test.data}); (err != nil) != test.refused {
			t.Errorf("--watch %s --data %s: %v", test.watch, test.data, err)
		}
	}
}
