package dataset_test

import (
	"crypto/sha256"
	"os"
	"testing"

	"github.com/malkin-project/malkin/internal/dataset"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestAPackedSampleCountsAsPackedOnlyIfItCannotBeUnpacked(t *testing.T) {
	dir := t.TempDir()
	whole := kit.Must(os.ReadFile("../intake/upx/testdata/pe32-nrv2d"))
	files := map[string][]byte{
		kit.Write(whole, dir, "A", "whole"):      whole,
		kit.Write(whole[:1500], dir, "B", "cut"): whole[:1500],
	}
	for range 2 { // the second time, from the cache
		set := kit.Must(dataset.Load(t.Context(), []string{dir}, dataset.Options{}))
		if len(set.Samples) != len(files) {
			t.Fatalf("the samples are %+v", set.Samples)
		}
		for _, x := range set.Samples {
			if x.SHA256 != sha256.Sum256(files[x.Name]) || x.Packed != (set.Classes[x.Class] == "B") {
				t.Errorf("%+v", x)
			}
		}
	}
}
