package intake_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestAPackedProgramHasItsContentAsAMemberOrIsPartial(t *testing.T) {
	const sectionVirtualSize, stream = 8, 0x400
	for _, c := range []struct {
		name           string
		change         func(data []byte)
		statuses, says string
	}{
		{"whole", func([]byte) {}, "ok ok", ""},
		{"damaged", func(data []byte) { clear(data[stream:][:200]) }, "partial", "packed with UPX, and cannot be unpacked: its compressed data"},
		{"unknown filter", func(data []byte) { data[bytes.Index(data, []byte("UPX!"))+28] = 0x87 }, "ok partial", "filter 0x87"},
		{"bomb", func(data []byte) {
			binary.LittleEndian.PutUint32(data[bytes.Index(data, []byte("UPX0"))+sectionVirtualSize:], 1<<30)
		}, "partial", "1.0 GiB of memory"},
	} {
		data := kit.Must(os.ReadFile("upx/testdata/pe64-nrv2e"))
		c.change(data)
		var all []seen
		used := allocated(func() { all = walkBytes(data, intake.Options{}) })
		if statuses(all) != c.statuses || !strings.Contains(all[len(all)-1].err, c.says) || used > 16<<20 {
			t.Errorf("%s: %+v, with %d bytes allocated", c.name, all, used)
		}
	}
}
