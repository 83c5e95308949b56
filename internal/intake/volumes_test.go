package intake_test

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/nest"
)

// writeRARVolumes makes up three RAR 5 volumes of one stored file.
func writeRARVolumes(dir string, data []byte) {
	const fromBefore, toAfter = 8, 16
	size := len(data)/3 + 1
	for i, flags := range []byte{toAfter, fromBefore | toAfter, fromBefore} {
		part := data[i*size : min((i+1)*size, len(data))]
		header := binary.AppendUvarint([]byte{2, 2 | flags}, uint64(len(part)))
		header = binary.AppendUvarint(append(header, 4), uint64(len(data)))
		header = binary.LittleEndian.AppendUint32(append(header, 0), crc32.ChecksumIEEE(data))
		volume := slices.Concat([]byte("Rar!\x1a\x07\x01\x00"), rar5Block(1, 0, 3, byte(i)),
			rar5Block(append(header, 0, 0, 1, 'a')...), part, rar5Block(5, 0, flags/toAfter))
		kit.Write(volume, dir, "x.part"+string(rune('1'+i))+".rar")
	}
}

func TestVolumesAreReadTogether(t *testing.T) {
	large := slices.Concat([]byte("MZ"), kit.Bytes("large", 150_000))
	for _, command := range []string{"7z a -v60k -mhe -pinfected x.7z ../a", "7z a -tzip -v60k x.zip ../a", "zip -s 64k x.zip ../a", "rar"} {
		dir := filepath.Join(t.TempDir(), "volumes")
		kit.Check(os.Mkdir(dir, 0o755))
		kit.Write(large, dir, "..", "a")
		if words := strings.Fields(command); words[0] == "rar" {
			writeRARVolumes(dir, large)
		} else {
			kit.Run(t, dir, words[0], words[1:]...)
		}
		paths := kit.Must(filepath.Glob(filepath.Join(dir, "*")))
		var members []nest.Member
		for _, path := range slices.Backward(paths) {
			members = append(members, nest.Member{Name: filepath.Base(path), Data: kit.Must(os.ReadFile(path))})
		}
		onDisk := func(paths ...string) []seen { return walk(intake.Paths(paths, intake.Options{})) }
		for way, c := range map[string]struct {
			all   []seen
			count int
		}{
			"the folder":       {onDisk(dir), 4},
			"the folder twice": {onDisk(dir, dir), 8},
			"the last volume":  {onDisk(paths[2]), 2},
			"in a tar":         {walkBytes(nest.Tar(members...), intake.Options{}), 5},
		} {
			if !holds(c.all, large) || !allOK(c.all) || len(c.all) != c.count {
				t.Errorf("%s, %s:\n%s", command, way, describe(c.all))
			}
		}

		for i, m := range members {
			isMarked := i == 2 || command == "rar" || i == 0 && strings.Contains(command, "zip")
			if all := walkBytes(m.Data, intake.Options{}); isMarked && allOK(all) {
				t.Errorf("%s, only the bytes of %s:\n%s", command, m.Name, describe(all))
			}
		}
		kit.Check(os.Remove(paths[1]))
		for _, s := range onDisk(dir) {
			if !strings.Contains(s.name, "!") && s.status != "partial" {
				t.Errorf("%s, with a volume missing: %s is %s", command, s.name, s.status)
			}
		}
	}
}

func TestAFileNamedAsAVolumeIsStillScanned(t *testing.T) {
	for name, first := range map[string][]byte{"x.7z.00?": nest.SevenZip(note), "x.part?.rar": nest.RAR(note)} {
		for _, second := range [][]byte{program, nest.RAR(nest.Member{Name: "a", Data: program})} {
			dir := t.TempDir()
			kit.Write(first, dir, strings.Replace(name, "?", "1", 1))
			kit.Write(second, dir, strings.Replace(name, "?", "2", 1))
			all := walk(intake.Paths([]string{dir}, intake.Options{}))
			if !slices.ContainsFunc(all, func(s seen) bool { return holds([]seen{s}, program) && strings.Contains(s.name, "!") }) {
				t.Errorf("%s:\n%s", name, describe(all))
			}
		}
	}
}
