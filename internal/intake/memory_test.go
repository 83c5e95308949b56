package intake_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/nest"
)

func TestLongNamesAreShortenedAndStayDistinct(t *testing.T) {
	long := strings.Repeat("n", 30_000)
	data := nest.Tar(nest.Member{Name: long + "1" + long + ".exe", Data: program}, nest.Member{Name: long + "2" + long + ".exe", Data: program})
	for _, container := range []func(...nest.Member) []byte{nest.Zip, nest.SevenZip, nest.Mail, nest.Tar, nest.Zip} {
		data = container(nest.Member{Name: long, Data: data})
	}
	all := walkBytes(data, intake.Options{})
	first, second := all[0].name, all[1].name
	if strings.Trim(statuses(all), "ok ") != "" || len(first) > 1500 || first == second || !strings.HasSuffix(first, ".exe") {
		t.Error(describe(all))
	}
}

func TestAHugeZipDirectoryIsNotHeldInMemory(t *testing.T) {
	small := nest.StoredZip(nest.Member{Name: "a", Data: program})
	directoryAt, endAt := bytes.LastIndex(small, []byte("PK\x01\x02")), len(small)-22
	directory := bytes.Repeat(small[directoryAt:endAt], 300_000)
	data := slices.Concat(small[:directoryAt], directory, small[endAt:])
	binary.LittleEndian.PutUint32(data[len(data)-10:], uint32(len(directory)))
	var all []seen
	n := allocated(func() { all = walkBytes(data, intake.Options{Limits: intake.Limits{Members: 10}}) })
	if n > 4<<20 || statuses(all) != strings.Repeat("ok ", 10)+"partial" || !strings.Contains(all[10].err, "--max-members") {
		t.Errorf("%s, in %d bytes", describe(all), n)
	}
}

// claimingXZ makes the first block of a stream from [nest.XZ] or the xz program name a dictionary, as LZMA2 encodes its size.
func claimingXZ(stream []byte, dictionary byte) []byte {
	header := stream[12:][:4*int(stream[12])]
	header[bytes.LastIndex(header, []byte{0x21, 1})+2] = dictionary
	binary.LittleEndian.PutUint32(stream[12+len(header):], crc32.ChecksumIEEE(header))
	return stream
}

const dictionary32MiB, dictionary256MiB = 26, 32

func TestADictionaryIsNoLargerThanItsData(t *testing.T) {
	for name, compress := range map[string]func([]byte) []byte{
		"xz": func(data []byte) []byte { return claimingXZ(nest.XZ(data), dictionary256MiB) },
		"zstd": func(data []byte) []byte {
			size := len(data)<<3 | 1 // one stored block, the last
			return append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, 18 << 3, byte(size), byte(size >> 8), byte(size >> 16)}, data...)
		},
	} {
		data := program
		for range 5 {
			data = compress(nest.Tar(nest.Member{Name: "a", Data: data}))
		}
		var all []seen
		if n := allocated(func() { all = walkBytes(data, intake.Options{}) }); n > 16<<20 || !holds(all, program) {
			t.Errorf("%s: %s, in %d bytes", name, describe(all), n)
		}
	}
}

// tarInBlocks is a tar.xz of several blocks, whose dictionary is therefore taken at its word.
func tarInBlocks(t *testing.T, data []byte, dictionary byte) []byte {
	dir := t.TempDir()
	kit.Write(nest.Tar(nest.Member{Name: "a", Data: data}, nest.Member{Name: "b", Data: make([]byte, 20_000)}), dir, "in.tar")
	return claimingXZ(kit.Run(t, dir, "xz", "-0", "-T1", "--block-size=16384", "--stdout", "in.tar"), dictionary)
}

func TestANestSharesOneMemoryBudget(t *testing.T) {
	data := tarInBlocks(t, tarInBlocks(t, program, dictionary256MiB), dictionary256MiB)
	for range 2 { // the first must give back what it took
		if all := walkBytes(data, intake.Options{}); statuses(all) != "partial ok partial" || !strings.Contains(all[0].err, "of memory") {
			t.Error(describe(all))
		}
	}
}

func TestInputsWithLargeDictionariesTakeTurns(t *testing.T) {
	data := tarInBlocks(t, program, dictionary32MiB)
	var inside, members atomic.Int32
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			kit.Check(intake.Bytes("in", bytes.NewReader(data), int64(len(data)), intake.Options{})(t.Context(), func(f *intake.File) error {
				defer f.Close()
				if f.Rel != "a" {
					return nil
				}
				members.Add(1)
				if inside.Add(1) > 1 {
					t.Error("two inputs hold large dictionaries at once")
				}
				time.Sleep(20 * time.Millisecond) // for the others to catch up, if they can
				inside.Add(-1)
				return nil
			}))
		})
	}
	group.Wait()
	if members.Load() != 4 {
		t.Errorf("got %d members, want 4", members.Load())
	}
}
