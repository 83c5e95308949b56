package intake_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/nest"
	"github.com/malkin-project/malkin/result"
)

type seen struct {
	name   string
	status result.Status
	sum    [32]byte
	err    string
}

func walk(source intake.Source) (all []seen) {
	kit.Check(intake.Map(context.Background(), source, func(ctx context.Context, f *intake.File) seen {
		s, h := seen{name: f.Name, status: f.Status, err: fmt.Sprint(f.Err)}, sha256.New()
		if f.Readable() {
			kit.Must(io.Copy(h, f.Reader(ctx)))
		}
		h.Sum(s.sum[:0])
		return s
	}, func(s seen) error {
		all = append(all, s)
		return nil
	}))
	return all
}

func walkBytes(data []byte, o intake.Options) []seen {
	return walk(intake.Bytes("in", bytes.NewReader(data), int64(len(data)), o))
}

func statuses(all []seen) string {
	var words []string
	for _, s := range all {
		words = append(words, string(s.status))
	}
	return strings.Join(words, " ")
}

var content = slices.Concat([]byte("MZ"), kit.Bytes("member", 70_000), make([]byte, 200_000), bytes.Repeat([]byte("text "), 999))

// made runs a shell command beside sub/a.exe and b.txt, and returns the file out that it makes.
func made(t testing.TB, command string) []byte {
	dir := t.TempDir()
	kit.Write(content, dir, "sub", "a.exe")
	kit.Write([]byte(strings.Repeat("read me ", 20)), dir, "b.txt")
	kit.Run(t, dir, strings.Fields(command)[0], "--help")
	kit.Run(t, dir, "sh", "-ec", command+"; mv out.* out")
	return kit.Must(os.ReadFile(filepath.Join(dir, "out")))
}

var honestName = regexp.MustCompile(`(?i)(^in|!in|a\.exe|b\.txt|one\.zip|two\.tgz)$`)

func TestArchivesOfRealProgramsGiveTheSameBytes(t *testing.T) {
	for _, command := range []string{
		"zip -r out.zip sub b.txt", "zip -r -P infected out.zip sub b.txt", "zip -0 -r -P virus out.zip sub", "zip -r -P s3cret - sub | cat >out.zip",
		"zip -Z bzip2 -r out.zip sub", "zip -fz -r out.zip sub", "7z a -tzip -mem=AES256 -pinfected out.zip sub b.txt", "7z a -tzip -mem=AES128 -mx0 -pmalware out.zip sub",
		"7z a out.7z sub b.txt", "7z a -pvirus out.7z sub b.txt", "7z a -mhe -ps3cret out.7z sub b.txt", "7z a -mhe -pinfected out.7z sub/a.exe", "7z a -mx0 -pmalware out.7z sub",
		"7z a -mx9 -ms=off -mf=BCJ2 out.7z sub b.txt", "7z a -m0=PPMd -mhc=off out.7z sub b.txt", "7z a -m0=LZMA -pinfected -mhe out.7z sub b.txt",
		"tar cf out.tar sub b.txt", "tar czf out.tgz sub", "tar cJf out.txz sub", "tar cjf out.tbz sub", "gzip <sub/a.exe >out.gz",
		"genisoimage -quiet -J -R -o out.iso sub b.txt", "genisoimage -quiet -o out.iso sub",
		"zip -r - sub | cat >out.zip", "7z a -tzip -mm=xz -pinfected out.zip sub", "7z a -m0=BZip2 out.7z sub b.txt", "7z a -m0=Deflate out.7z sub b.txt",
		"tar --format=pax -cf out.tar sub b.txt", "xz -9 --x86 --lzma2 --check=sha256 <sub/a.exe >out.xz", "xz -T2 --block-size=50000 <sub/a.exe >out.xz",
		"split -b 100000 --filter=bzip2 sub/a.exe >out.bz2", "genisoimage -quiet -iso-level 4 -J -R -o out.iso sub b.txt",
		"zip -P infected one.zip sub/a.exe; tar czf two.tgz one.zip; 7z a -pmalware out.7z two.tgz",
	} {
		all := walkBytes(made(t, command), intake.Options{Passwords: []string{"s3cret"}})
		copies := slices.DeleteFunc(slices.Clone(all), func(s seen) bool { return s.sum != sha256.Sum256(content) })
		noise := slices.ContainsFunc(all, func(s seen) bool { return !honestName.MatchString(s.name) })
		if len(copies) != 1 || noise || !strings.HasPrefix(copies[0].name, "in!") || strings.Trim(statuses(all), "ok ") != "" {
			t.Errorf("%s: %.300q", command, fmt.Sprint(all))
		}
	}
}

func TestWhatCannotBeOpenedIsNeverOK(t *testing.T) {
	half := func(data []byte) []byte { return data[:len(data)/2] }
	flip := func(data []byte) []byte { data[len(data)/2] ^= 1; return data }
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"ZipCrypto":      {made(t, "zip -P other out.zip sub/a.exe"), "encrypted partial"},
		"AES":            {made(t, "7z a -tzip -mem=AES256 -pother out.zip sub/a.exe"), "encrypted partial"},
		"7z":             {made(t, "7z a -pother out.7z sub/a.exe b.txt"), "encrypted encrypted partial"},
		"7z header":      {made(t, "7z a -mhe -pother out.7z sub/a.exe"), "encrypted"},
		"short zip":      {half(made(t, "zip out.zip sub/a.exe")), "unreadable partial"},
		"short 7z":       {half(made(t, "7z a out.7z sub/a.exe")), "partial"},
		"short tar":      {half(made(t, "tar cf out.tar sub/a.exe")), "unreadable partial"},
		"short gzip":     {half(made(t, "gzip <sub/a.exe >out.gz")), "unreadable partial"},
		"damaged zip":    {flip(made(t, "zip -0 out.zip sub/a.exe")), "unreadable partial"},
		"damaged 7z":     {flip(made(t, "7z a -mx0 out.7z sub/a.exe")), "unreadable partial"},
		"tampered AES":   {flip(made(t, "7z a -tzip -mx0 -mem=AES256 -pinfected out.zip sub/a.exe")), "encrypted partial"},
		"cabinet":        {append([]byte("MSCF\x00\x00\x00\x00"), content...), "partial"},
		"broken RAR":     {append([]byte("Rar!\x1a\x07\x01\x00"), content...), "partial"},
		"nested, locked": {made(t, "zip -P other one.zip b.txt; tar cf out.tar one.zip"), "encrypted partial partial"},
	} {
		if all := walkBytes(c.data, intake.Options{}); statuses(all) != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, statuses(all), all[0].err, c.want)
		}
	}
}

var mail = []byte("Received: by mx\r\nFrom: a@example.invalid\r\nMIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n" +
	"--b\r\nContent-Type: text/plain; charset=koi8-r\r\n\r\nHello\r\n--b\r\nContent-Type: application/octet-stream\r\nContent-Transfer-Encoding: base64\r\n" +
	"Content-Disposition: attachment; filename=\"=?utf-8?q?f=C3=A4cture.exe?=\"\r\n\r\n" + base64.StdEncoding.EncodeToString(content[:900]) + "\r\n--b--\r\n")

func TestMailAndRAR(t *testing.T) {
	for _, data := range [][]byte{mail, nest.RAR(nest.Member{Name: "fäcture.exe", Data: content[:900]})} {
		if all := walkBytes(data, intake.Options{}); statuses(all) != "ok ok" || all[0].name != "in!fäcture.exe" || all[0].sum != sha256.Sum256(content[:900]) {
			t.Errorf("%q", fmt.Sprint(all))
		}
	}
}

func zipOf(contents ...[]byte) []byte {
	var members []nest.Member
	for i, data := range contents {
		members = append(members, nest.Member{Name: fmt.Sprint("../../", i), Data: data})
	}
	return nest.Zip(members...)
}

func TestEachLimitGivesAStatusThatNamesItsFlag(t *testing.T) {
	zeros, small := make([]byte, 3<<20), content[:100]
	var huge bytes.Buffer
	kit.Check(tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a", Size: 1 << 40}))
	for flag, c := range map[string]struct {
		data   []byte
		limits intake.Limits
		want   string
	}{
		"--max-size":                {content, intake.Limits{FileSize: 1000}, "too_large"},
		"--max-size, a member":      {zipOf(zeros, small), intake.Limits{FileSize: 1 << 20}, "too_large ok partial"},
		"--max-expanded":            {zipOf(zeros, zeros, small), intake.Limits{Expanded: 4 << 20}, "ok too_large ok partial"},
		"--max-expanded, unstated":  {nest.Gzip(zeros), intake.Limits{Expanded: 1 << 20}, "too_large partial"},
		"--max-expanded, many":      {zipOf(slices.Repeat([][]byte{zeros[:1<<20]}, 30)...), intake.Limits{Expanded: 1}, strings.Repeat("too_large ", 16) + "partial"},
		"--max-size, a tar's claim": {huge.Bytes(), intake.Limits{FileSize: 1 << 20}, "too_large partial"},
		"--max-depth":               {zipOf(zipOf(zipOf(small))), intake.Limits{Depth: 2}, "partial partial partial"},
		"--max-members":             {zipOf(small, small, small), intake.Limits{Members: 2}, "ok ok partial"},
	} {
		flag, _, _ = strings.Cut(flag, ",")
		if all := walkBytes(c.data, intake.Options{Limits: c.limits}); statuses(all) != c.want || !strings.Contains(fmt.Sprint(all), flag) {
			t.Errorf("%s: got %s (%s), want %s", flag, statuses(all), all[0].err, c.want)
		}
	}
}

func sevenZipOf(header ...byte) []byte { return nest.SevenZipWithHeader(make([]byte, 64), header) }

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestSevenZipHeadersThatClaimTooMuchCostNothing(t *testing.T) {
	billion := []byte{0xf0, 0, 0, 0, 0x40}
	claim := slices.Concat([]byte{1, 5}, billion, []byte{0, 0})
	packed := sevenZipOf(0x17, 6, 0, 1, 9, 9, 0, 7, 0xb, 1, 0, 1, 1, 0, 0xc, 9, 0, 0) // the header is nine stored bytes
	copy(packed[32:], claim)
	for name, data := range map[string][]byte{
		"files": sevenZipOf(claim...), "files, in a packed header": packed,
		"streams":    sevenZipOf(slices.Concat([]byte{1, 4, 7, 0xb, 1, 0, 1, 1, 0, 0xc, 1, 0, 8, 0xd}, billion, []byte{9, 0, 0, 0})...),
		"dictionary": sevenZipOf(1, 4, 6, 0, 1, 9, 64, 0, 7, 0xb, 1, 0, 1, 0x21, 0x21, 1, 39, 0xc, 0xf0, 0, 0, 0, 0x40, 0, 0, 5, 1, 0, 0),
	} {
		var all []seen
		if n := allocated(func() { all = walkBytes(data, intake.Options{}) }); statuses(all) != "partial" || n > 8<<20 || strings.Contains(all[0].err, "damaged") {
			t.Errorf("%s: %s (%s), in %d bytes", name, statuses(all), all[0].err, n)
		}
	}
}

func TestALargeMemberTakesLittleMemoryAndNeverLiesOnDiskAsItself(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	large := slices.Concat(kit.Bytes("large", 40<<20), make([]byte, 100<<20), []byte("end"))
	packed := nest.Gzip(large)
	var all []seen
	if n := allocated(func() { all = walkBytes(packed, intake.Options{}) }); n > 32<<20 || all[0].sum != sha256.Sum256(large) || len(kit.Must(os.ReadDir(temporary))) > 0 {
		t.Errorf("%s, in %d bytes", all[0].err, n)
	}
}

func FuzzArchives(f *testing.F) {
	f.Add(mail)
	f.Add(nest.RAR(nest.Member{Name: "a", Data: content[:99]}))
	f.Add(nest.Gzip(zipOf(content[:99])))
	for _, command := range []string{"zip -P infected out.zip b.txt", "7z a -tzip -mem=AES256 -pinfected out.zip b.txt", "7z a out.7z b.txt", "tar cf out.tar b.txt"} {
		f.Add(made(f, command))
	}
	f.Add(made(f, "genisoimage -quiet -no-pad -J -o out.iso b.txt")[32<<10:])
	f.Add(made(f, "7z a -mhc=off out.7z b.txt"))
	f.Add(made(f, "genisoimage -quiet -no-pad -R -o out.iso b.txt")[32<<10:])
	for _, command := range []string{"bzip2 <b.txt >out.bz2", "xz <b.txt >out.xz", "zip -fz out.zip b.txt", "tar --format=pax -cf out.tar b.txt"} {
		f.Add(made(f, command))
	}
	f.Add(rar5(content[:99]))
	f.Add(rar5(content[:99], rar5Locked(content[:99], "virus")))
	f.Add(cartOf(content[:99], "0123456789abcdef", false))
	f.Add(slices.Concat([]byte("prefix"), zipOf(content[:99]), rar5(content[:99])))
	for _, command := range plainWrappers {
		f.Add(made(f, strings.NewReplacer("sub/a.exe", "b.txt", " sub ", " ").Replace(command)))
	}
	nests := rapid.Custom(func(t *rapid.T) []byte {
		_, data := nest.Wrap(t, content[:300])
		return data
	})
	for seed := range 40 {
		f.Add(nests.Example(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// Mutation would never get past a 7z header's checksums, or find a disc's descriptor.
		if bytes.HasPrefix(data, []byte("7z\xbc")) && len(data) > 32 {
			data = sevenZipOf(data[min(32+uint64(data[12]), uint64(len(data))):]...)
		} else if bytes.Contains(data[:min(len(data), 6)], []byte("CD001")) {
			data = append(make([]byte, 32<<10), data...)
		}
		all := walkBytes(data, intake.Options{Limits: intake.Limits{Expanded: 1 << 20, Members: 100, Time: time.Minute}})
		unseen := slices.ContainsFunc(all, func(s seen) bool {
			return !slices.Contains([]result.Status{result.OK, result.Empty, result.TooSmall}, s.status)
		})
		if crashed := strings.Contains(fmt.Sprint(all), "runtime error"); crashed && !bytes.Contains(data, []byte("7z\xbc")) { // the 7z library does panic
			t.Errorf("%v", all)
		}
		if last := all[len(all)-1]; last.name != "in" || unseen && last.status == result.OK {
			t.Errorf("%v", all)
		}
	})
}
