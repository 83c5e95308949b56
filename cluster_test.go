package malkin_test

import (
	"path/filepath"
	"testing"

	"github.com/malkin-project/malkin"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

func TestCluster(t *testing.T) {
	dir := t.TempDir()
	kit.Write(append(kit.Bytes("family", 4000), "one"...), dir, "a")
	kit.Write(append(kit.Bytes("family", 4000), "two"...), dir, "b")
	loner := kit.Write(kit.Bytes("loner", 4000), dir, "c")
	kit.Write(kit.Bytes("large", 9000), dir, "d")
	labels := filepath.Join(t.TempDir(), "groups.csv")
	options := &malkin.ClusterOptions{Limits: malkin.Limits{FileSize: 8000}, LabelFile: labels}
	c := kit.Must(malkin.Cluster(t.Context(), []string{dir}, options))
	if len(c.Groups) != 1 || len(c.Groups[0].Members) != 2 || c.Groups[0].ID != 1 {
		t.Errorf("groups: %+v", c.Groups)
	}
	if len(c.Loners) != 1 || c.Loners[0].Path != loner {
		t.Errorf("loners: %+v", c.Loners)
	}
	if len(c.Skipped) != 1 || c.Skipped[0].Status != result.TooLarge {
		t.Errorf("skipped: %+v", c.Skipped)
	}
	if written := kit.Must(filepath.Glob(labels)); written == nil {
		t.Error("there is no label file")
	}
}
