package intake_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/nest"
	"github.com/malkin-project/malkin/result"
)

var (
	program = slices.Concat([]byte("MZ"), kit.Bytes("program", 3000))
	note    = nest.Member{Name: "note.txt", Data: bytes.Repeat([]byte("A note.\n"), 20)}
)

func holds(all []seen, data []byte) bool {
	sum := sha256.Sum256(data)
	return slices.ContainsFunc(all, func(s seen) bool { return s.sum == sum })
}

func describe(all []seen) string {
	var lines []string
	for _, s := range all {
		lines = append(lines, fmt.Sprintf("%.200q %s %.200s", s.name, s.status, s.err))
	}
	return strings.Join(lines, "\n")
}

func TestAFileInAnyNestIsYielded(t *testing.T) {
	payloads := [][]byte{program, slices.Concat([]byte("?"), kit.Bytes("no known kind", 3000))}
	kit.Property(t, func(t *rapid.T) {
		payload := payloads[rapid.IntRange(0, 1).Draw(t, "payload")]
		name, data := nest.Wrap(t, payload, note.Data, slices.Concat([]byte("MZ"), kit.Bytes("neighbour", 700)))
		all := walk(intake.Bytes(name, bytes.NewReader(data), int64(len(data)), intake.Options{}))
		if !holds(all, payload) {
			t.Fatalf("the payload is missing:\n%s", describe(all))
		}
		if unnamed := walkBytes(data, intake.Options{}); statuses(unnamed) != statuses(all) {
			t.Fatalf("the input's name matters:\n%s\n\n%s", describe(all), describe(unnamed))
		}
	})
}

func TestWhatFollowsARealArchiveIsScanned(t *testing.T) {
	for _, command := range []string{
		"zip out.zip FILE", "zip -P infected out.zip FILE", "tar cf out.tar FILE", "tar czf out.tgz FILE", "tar cjf out.tbz FILE",
		"7z a out.7z FILE", "7z a -mhe -pinfected out.7z FILE", "gzip <FILE >out.gz", "bzip2 <FILE >out.bz2", "xz <FILE >out.xz",
		"genisoimage -quiet -R -J -o out.iso FILE",
	} {
		first := made(t, strings.Replace(command, "FILE", "b.txt", 1))
		second := made(t, strings.Replace(command, "FILE", "sub/a.exe", 1))
		for _, data := range [][]byte{slices.Concat(first, second), slices.Concat(second, first), slices.Concat(first, content)} {
			if all := walkBytes(data, intake.Options{}); !holds(all, content) || all[len(all)-1].status != result.OK {
				t.Errorf("%s:\n%s", command, describe(all))
			}
		}
	}
}

// rar5 is a made-up RAR 5 archive of one stored file, and any further blocks.
func rar5(data []byte, more ...[]byte) []byte {
	return slices.Concat([]byte("Rar!\x1a\x07\x01\x00"), rar5Block(1, 0, 0), rar5Entry(2, "a", data), slices.Concat(more...), rar5Block(5, 0, 0))
}

func rar5Block(fields ...byte) []byte {
	header := append([]byte{byte(len(fields))}, fields...)
	return append(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(header)), header...)
}

func rar5Entry(kind byte, name string, data []byte) []byte {
	size := binary.AppendUvarint(nil, uint64(len(data)))
	return append(rar5Block(slices.Concat([]byte{kind, 2}, size, []byte{0}, size, []byte{0, 0, 0, byte(len(name))}, []byte(name))...), data...)
}

// sevenZipWithSlack adds bytes to the end of the only packed stream of a small archive whose header is not packed.
func sevenZipWithSlack(archive, slack []byte) []byte {
	const start, sizeAt = 32, 6
	end := start + int(archive[12])
	body, header := slices.Concat(archive[start:end], slack), archive[end:]
	size := binary.LittleEndian.AppendUint64([]byte{0xff}, uint64(len(body)))
	return nest.SevenZipWithHeader(body, slices.Concat(header[:sizeAt], size, header[sizeAt+1:]))
}

func TestStrayBytesAreScannedAndStructureIsNot(t *testing.T) {
	hidden := nest.Zip(nest.Member{Name: "a", Data: program})
	old := nest.Zip(note, note)
	var update bytes.Buffer
	z := zip.NewWriter(&update)
	z.SetOffset(int64(len(old)))
	kit.Must(kit.Must(z.Create("new")).Write(program))
	kit.Check(z.Close())
	stale := old[bytes.Index(old, []byte("PK\x01\x02")):]
	plainMail := "From: a@example.invalid\nContent-Type: text/plain\n\n"
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"padding":                             {slices.Concat(nest.Zip(note), make([]byte, 100_000)), "ok ok"},
		"a few bytes":                         {slices.Concat(nest.Gzip(program), []byte("\r\n")), "ok ok"},
		"a zip behind a junk byte":            {slices.Concat(nest.Gzip(nest.Tar(note)), []byte("x"), hidden), "ok ok ok ok partial"},
		"junk between tar entries":            {slices.Concat(nest.Tar(note)[:1024], kit.Bytes("junk", 512), nest.Tar(note)), "ok partial"},
		"a tar with no end blocks":            {slices.Concat(nest.Tar(note)[:1024], program), "ok ok ok"},
		"a joined tar that starts with zeros": {slices.Concat(nest.Tar(note), nest.Tar(nest.Member{Data: program})), "ok ok ok ok"},
		"7z slack":                            {sevenZipWithSlack(made(t, "7z a -mhc=off out.7z b.txt"), hidden), "ok partial partial"},
		"RAR 5, joined":                       {slices.Concat(rar5(note.Data), rar5(program)), "ok ok ok ok"},
		"RAR 5 index":                         {rar5(note.Data, rar5Entry(3, "QO", kit.Bytes("index", 3000))), "ok ok"},
		"RAR 5 comment":                       {rar5(note.Data, rar5Entry(3, "CMT", hidden)), "ok ok ok ok"},
		"a zip updated in place":              {slices.Concat(old, update.Bytes()), "ok ok ok ok ok"},
		"a directory left behind":             {slices.Concat(nest.Tar(note), stale), "ok ok ok"},
		"a directory with no end":             {old[:len(old)-10], "ok ok partial"},
		"a mail joined to the text":           {slices.Concat([]byte(plainMail+"Hello\n"), nest.Mail(nest.Member{Name: "a", Data: program})), "ok ok"},
		"mail's own text":                     {[]byte(plainMail + string(note.Data)), "ok"},
		"a program as mail's text":            {[]byte(plainMail + string(program)), "ok ok"},
		"a program after the text":            {[]byte(plainMail + "Hello\n" + string(program)), "ok partial"},
	} {
		if all := walkBytes(c.data, intake.Options{}); statuses(all) != c.want {
			t.Errorf("%s: want %s, got\n%s", name, c.want, describe(all))
		}
	}
}

func TestDepthPackageAndNames(t *testing.T) {
	jar := nest.Zip(nest.Member{Name: "META-INF/MANIFEST.MF", Data: note.Data})
	data := nest.Tar(nest.Member{Name: "..", Data: jar}, nest.Member{Name: "plain.apk", Data: nest.Zip(note)})
	var got []string
	kit.Check(intake.Bytes("in", bytes.NewReader(data), int64(len(data)), intake.Options{})(t.Context(), func(f *intake.File) error {
		got = append(got, fmt.Sprint(f.Rel, " ", f.Depth, f.Package))
		f.Close()
		return nil
	}))
	want := []string{"member-1/META-INF/MANIFEST.MF 2 false", "member-1 1 true", "plain.apk/note.txt 2 false", "plain.apk 1 false", " 0 false"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
