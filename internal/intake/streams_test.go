package intake_test

import (
	"bytes"
	"compress/zlib"
	"crypto/rc4"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func allOK(all []seen) bool { return strings.Trim(statuses(all), "ok ") == "" }

func zlibOf(data []byte) []byte {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	kit.Must(w.Write(data))
	kit.Check(w.Close())
	return packed.Bytes()
}

// cartOf makes up a CaRT file. A private key is left out of the header.
func cartOf(data []byte, key string, isPrivate bool) []byte {
	encrypt := func(p []byte) []byte {
		kit.Must(rc4.NewCipher([]byte(key))).XORKeyStream(p, p)
		return p
	}
	number := func(n int) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }
	shown := []byte(key)
	if isPrivate {
		shown = make([]byte, len(key))
	}
	header, footer := encrypt([]byte(`{"name":"a.exe"}`)), encrypt(fmt.Appendf(nil, `{"note":"%0200d"}`, 0))
	body := slices.Concat([]byte("CART\x01\x00"), number(0), shown, number(len(header)), header, encrypt(zlibOf(data)))
	return slices.Concat(body, footer, []byte("TRAC"), number(0), number(len(body)), number(len(footer)))
}

func cpioCommand(format string) string {
	return "cpio --version; ln -s b.txt link; find sub link b.txt | cpio -o -H " + format + " >out.cpio"
}

var plainWrappers = []string{
	"lz4 -q <sub/a.exe >out.lz4", "lz4 -q -B4 -BD -BX --content-size sub/a.exe out.lz4", "lz4 -q -l <sub/a.exe >out.lz4",
	"xz --format=lzma <sub/a.exe >out.lzma", "xz --format=lzma --lzma1=lc=1,pb=0 <sub/a.exe >out.lzma",
	"lzip <sub/a.exe >out.lz", "tar --lzip -cf out.tlz sub b.txt", "pzstd -q sub/a.exe -o out.zst",
	"tar --format=v7 -cf out.tar sub b.txt", "tar --format=v7 -czf out.tgz sub b.txt",
	cpioCommand("newc"), cpioCommand("crc"), cpioCommand("odc"), cpioCommand("bin"),
	"7z a -tzip -mm=Deflate64 out.zip sub b.txt", "7z a -m0=Deflate64 out.7z sub b.txt",
	"7z a -tzip -mm=LZMA out.zip sub b.txt", "7z a -tzip -mm=LZMA:eos=off out.zip sub b.txt", "7z a -tzip -mm=LZMA -mem=AES256 -pvirus out.zip sub b.txt",
}

func TestPlainWrappersAreOpenedWholeCutAndFollowed(t *testing.T) {
	const key = "sixteen-byte-key"
	wrappers := map[string][]byte{"zlib": zlibOf(content), "CaRT": cartOf(content, "0123456789abcdef", false), "private CaRT": cartOf(content, key, true)}
	for _, command := range plainWrappers {
		wrappers[command] = made(t, command)
	}
	options := intake.Options{Passwords: []string{key}}
	for name, data := range wrappers {
		if all := walkBytes(data, options); !holds(all, content) || !allOK(all) || len(all) > 3 {
			t.Errorf("%s:\n%s", name, describe(all))
		}
		if all := walkBytes(data[:20_000], options); allOK(all) {
			t.Errorf("%s, cut short:\n%s", name, describe(all))
		}
		if all := walkBytes(slices.Concat(data, program), options); !holds(all, content) || !holds(all, program) {
			t.Errorf("%s, and a program:\n%s", name, describe(all))
		}
	}
	if all := walkBytes(wrappers["private CaRT"], intake.Options{}); statuses(all) != "encrypted" {
		t.Errorf("CaRT without its key:\n%s", describe(all))
	}
}

func TestShortMarksAreNotEnough(t *testing.T) {
	for _, mark := range []string{"x^", "x\x9c", "x\x01", "H\r", "hC", "\xc7\x71", "]\x00\x00", "070701"} {
		bodies := [][]byte{bytes.Repeat([]byte("2 + y^2 = z^2\n"), 200)}
		for i := range 200 {
			bodies = append(bodies, kit.Bytes(fmt.Sprint("body", i), 3000))
		}
		for _, body := range bodies {
			if all := walkBytes(append([]byte(mark), body...), intake.Options{}); statuses(all) != "ok" {
				t.Errorf("%q:\n%s", mark, describe(all))
			}
		}
	}
}

func TestBombsInPlainWrappersAreRefused(t *testing.T) {
	zeros := make([]byte, 4<<20)
	greedy := made(t, "xz --format=lzma <sub/a.exe >out.lzma")
	binary.LittleEndian.PutUint32(greedy[1:], 1<<31)
	folder := made(t, "cpio --version; echo sub | cpio -o -H odc >out.cpio")[:76+len("sub\x00")]
	for name, data := range map[string][]byte{
		"zlib":            zlibOf(zeros),
		"CaRT":            cartOf(zeros, "0123456789abcdef", false),
		"lz4":             made(t, "head -c 4000000 /dev/zero | lz4 >out.lz4"),
		"lzip":            made(t, "head -c 4000000 /dev/zero | lzip -0 >out.lz"),
		"LZMA dictionary": greedy,
		"cpio folders":    bytes.Repeat(folder, 1000),
	} {
		all := walkBytes(data, intake.Options{Limits: intake.Limits{Expanded: 1 << 20, Members: 100}})
		if allOK(all) || !strings.Contains(describe(all), "limit") && !strings.Contains(describe(all), "--max-members") {
			t.Errorf("%s:\n%s", name, describe(all))
		}
	}
}
