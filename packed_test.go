package malkin_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/malkin-project/malkin"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

// packedFile is the path of a made-up program. Those that share a prefix have the same content.
func packedFile(name string) string { return filepath.Join("internal/intake/upx/testdata", name) }

func readPacked(name string) []byte { return kit.Must(os.ReadFile(packedFile(name))) }

func teachPacked(t *testing.T, m *malkin.Model, family, name string) *malkin.Model {
	path := filepath.Join(t.TempDir(), "taught.malkin")
	kit.Must(m.Teach(t.Context(), []string{packedFile(name)}, path, &malkin.TeachOptions{Family: family}))
	taught := kit.Must(malkin.Open(path))
	t.Cleanup(taught.Close)
	return taught
}

func TestAPackedSampleTeachesItsContent(t *testing.T) {
	m := teachPacked(t, madeUp(), "Packed", "pe64-nrv2b")
	other := readPacked("pe64-lzma")
	r := classify(t, m, other)
	if r.Family.Verdict != "Packed" || r.Lead != "a!unpacked" || r.Status != result.OK || r.SHA256 != fmt.Sprintf("%x", sha256.Sum256(other)) {
		t.Errorf("packed in another way, it is %+v, %+v", r, r.Family)
	}
	e := kit.Must(m.Explain(t.Context(), "a", bytes.NewReader(other), int64(len(other)), ""))
	if e.Path != "a!unpacked" || e.Class != "Packed" {
		t.Errorf("it explains %s as %s", e.Path, e.Class)
	}

	// The content speaks for the family, and must not outvote what a person has said of this file.
	corrected := teachPacked(t, m, result.Benign, "pe64-lzma")
	if r := classify(t, corrected, other); r.Family.Verdict != result.Benign || r.Action != result.Pass {
		t.Errorf("taught as benign, it is %s, %+v", r.Action, r.Family)
	}
	if r := classify(t, corrected, readPacked("pe64-nrv2b")); r.Family.Verdict != "Packed" {
		t.Errorf("the first sample is now %+v", r.Family)
	}
}
