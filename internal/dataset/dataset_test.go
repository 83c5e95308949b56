package dataset

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/progress"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/view"
)

func TestMain(m *testing.M) { os.Exit(kit.Main(m)) }

func load(paths ...string) *Set { return kit.Must(Load(context.Background(), paths, Options{})) }

// census is a set as "input: class/part=count ..., unreadable=n".
func census(s *Set) string {
	counts := map[string]int{}
	for _, x := range s.Samples {
		counts[strings.TrimSuffix(s.Classes[x.Class]+"/"+x.Part.String(), "/unassigned")]++
	}
	return fmt.Sprint(s.Sources[0].Input, " ", strings.TrimPrefix(fmt.Sprint(counts), "map"), " ", len(s.Unreadable))
}

func digests(s *Set) (all []uint64) {
	for _, x := range s.Samples {
		all = append(all, x.Digest)
	}
	return all
}

// picture is a made-up image, in colour unless it is a JPEG.
func picture(name string) []byte {
	var b bytes.Buffer
	noise := kit.Bytes(name, 40*50)
	if filepath.Ext(name) == ".jpg" {
		kit.Check(jpeg.Encode(&b, &image.Gray{Pix: noise, Stride: 40, Rect: image.Rect(0, 0, 40, 50)}, nil))
		return b.Bytes()
	}
	img := image.NewRGBA(image.Rect(0, 0, 40, 50))
	for i, v := range noise {
		img.Set(i%40, i/40, color.RGBA{v, v / 2, 255 - v, 255})
	}
	kit.Check(png.Encode(&b, img))
	return b.Bytes()
}

func hexDump(data []byte) (text []byte) {
	for i := 0; i < len(data); i += 16 {
		text = fmt.Appendf(text, "%08X % X\r\n", 0x401000+i, data[i:i+16])
	}
	return bytes.ReplaceAll(text, []byte(" 00"), []byte(" ??"))
}

func pixelTable(labels ...int) []byte {
	text := []byte("label")
	for i := range 1024 {
		text = fmt.Append(text, ",pixel", i+1)
	}
	text = append(text, ",hash\n"...)
	for row, label := range labels {
		text = fmt.Appendln(text, fmt.Sprint(label, ",", strings.ReplaceAll(strings.Trim(fmt.Sprintf("%d", kit.Bytes(fmt.Sprint(labels, row), 1024)), "[]"), " ", ","), ",abc"))
	}
	return text
}

// tree writes made-up files of the kinds that their names say.
func tree(t *testing.T, names string) string {
	dir := filepath.Join(t.TempDir(), "set")
	for name := range strings.FieldsSeq(names) {
		data := kit.Bytes(name, 2048)
		switch ending := filepath.Ext(name); {
		case strings.Contains(name, "broken"):
			data = picture(name)[:200]
		case ending == ".png" || ending == ".jpg":
			data = picture(name)
		case ending == ".bytes":
			data = hexDump(data)
		case ending == ".asm":
			data = []byte("HEADER:00400000 ; a listing")
		case strings.HasSuffix(name, "trainLabels.csv"):
			data = []byte("\"Id\",\"Class\"\n\"a\",1\n\"b\",9\n\"gone\",2\n")
		case ending == ".csv":
			data = pixelTable(map[bool][]int{true: {0, 1, 1}, false: {1}}[strings.Contains(name, "train")]...)
		}
		kit.Write(data, dir, name)
	}
	return dir
}

func TestLayouts(t *testing.T) {
	for name, c := range map[string][2]string{
		"Malimg":       {"Rbot!gen/a.png Rbot!gen/b.png VB.AT/c.png", "views [Rbot!gen:2 VB.AT:1] 0"},
		"Malimg split": {"train/A/a.png train/B/b.png val/A/c.png test/B/d.png", "views [A/train:1 A/validation:1 B/test:1 B/train:1] 0"},
		"MaleVis":      {"malevis_300/Train/A/a.png malevis_300/Train/Other/b.png malevis_300/val/A/c.png", "views [A/train:1 A/validation:1 Other/train:1] 0"},
		"Dumpware10":   {"300/TRAIN/A/a.png 300/TRAIN/B/b.png 300/TEST/A/c.png", "views [A/test:1 A/train:1 B/train:1] 0"},
		"Maldeb":       {"Benign/a.png Malicious/b.png", "views [Benign:1 Malicious:1] 0"},
		"Virus-MNIST":  {"train.csv test.csv", "views [0/train:1 1/test:1 1/train:2] 0"},
		"its JPEGs":    {"train/0/a.jpg train/1/b.jpg test/1/c.jpg train.csv", "views [0/train:1 1/test:1 1/train:1] 0"},
		"BIG2015":      {"trainLabels.csv train/a.bytes train/a.asm train/b.bytes", "files [Gatak:1 Ramnit:1] 1"},
		"strays": {
			"wrap/LICENSE.txt wrap/malimg_dataset_readme.txt wrap/.DS_Store wrap/A/Thumbs.db wrap/A/a.png wrap/A/._a.png wrap/B/b.png __MACOSX/wrap/A/._a.png wrap/.git/x/y",
			"views [A:1 B:1] 0",
		},
		"unreadable":     {"A/a.png A/broken.png A/notes.bin B/b.png B/c.head.png", "views [A:1 B:1] 3"},
		"raw, one a PNG": {"A/a A/2019/b a/c B/d B/e.png", "files [A:3 B:2] 0"},
		"one family":     {"Gatak/a Gatak/b", "files [Gatak:2] 0"},
	} {
		dir := tree(t, c[0])
		kit.Run(t, filepath.Dir(dir), "sh", "-ec", "zip -qr -P infected set.zip set; tar -C set -czf set.tgz .")
		for _, path := range []string{dir, dir + ".zip", dir + ".tgz"} {
			s := load(path)
			if got := census(s); got != c[1] || !slices.Equal(digests(s), digests(load(dir))) {
				t.Errorf("%s from %s: got %s, want %s; %v", name, filepath.Base(path), got, c[1], s.Unreadable)
			}
		}
	}
}

func TestAHexDumpIsItsBytes(t *testing.T) {
	data := kit.Bytes("dump", 4096)
	if got := kit.Must(parseHexDump(bytes.NewReader(hexDump(data)))); !bytes.Equal(got, data) {
		t.Error("the bytes differ")
	}
	if _, err := parseHexDump(strings.NewReader("00401000 4D\n00401010 4D5A\n")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}

var labelFiles = map[string]string{
	"plain":      "path,label\nf/a,Gbot\nf/b,Gbot\nf/c,Poison Ivy\n",
	"no header":  "f/a,Gbot\nf/b,Gbot\nf/c,Poison Ivy",
	"Excel":      "\ufeffsep=;\r\nSamples, March;;\r\n;;\r\nFamily ; Seen;File Name\r\nGbot;1,5;f\\a\r\n;;\r\nGbot ;;\"f\\b\"\r\nPoison\u00a0Ivy;;.\\f\\c\r\n",
	"UTF-16":     kit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("PATH\tLABEL\r\nf/a\tGbot\r\nf/b\tGbot\r\nf/c\tPoison Ivy\r\n")),
	"Macintosh":  "path,label\rf/a,Gbot\rf/b,Gbot\rf/c,Poison Ivy\r",
	"typed":      "```csv\npath,label\nf/a,Gbot.\nf/b,Ｇbot\nf/c,Poison  Ivy\n```\n",
	"two joined": "path,label\nf/a,Gbot\npath,label\nf/a,Gbot\nf/b,gbot\nf/c,Poison Ivy\n",
}

func TestLabelFilesAsPeopleSaveThem(t *testing.T) {
	dir := tree(t, "f/a f/b f/c")
	for name, text := range labelFiles {
		table := kit.Write([]byte(text), dir, "labels.csv")
		for _, path := range []string{table, dir} {
			if got := census(load(path)); !strings.EqualFold(got, "files [Gbot:2 Poison Ivy:1] 0") {
				t.Errorf("%s: %s", name, got)
			}
		}
	}
	for text, want := range map[string]string{
		"path,label\nf/a,A\nf/a,B\n": `line 3: f/a is "B" here, but "A" on line 2`, "path,label\nf/a,A,B\n": "line 2 has 3 cells",
		"path,label\nf/a,Caf\xe9\n": "not UTF-8", "x,y\n1,2\n": "path and label", "path,label,split\nf/a,A,later\n": "not train, val or test",
	} {
		if _, err := Load(t.Context(), []string{kit.Write([]byte(text), dir, "labels.csv")}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRenderedViewsAreTheSameSet(t *testing.T) {
	dir, out := tree(t, "A/a.exe A/b.head B/c B/sub/c"), t.TempDir()
	n := kit.Must(Render(t.Context(), []string{dir}, out, view.Nataraj, intake.Options{}, progress.Reporter{}, func(p Problem) { t.Error(p) }))
	files, views := kit.Must(Load(t.Context(), []string{dir}, Options{Width: view.Nataraj})), load(out)
	if n != 4 || !slices.Equal(digests(files), digests(views)) || views.Width != view.Nataraj || !views.AllViews {
		t.Errorf("%d rendered; %s at width %v", n, census(views), views.Width)
	}
	if _, err := Load(t.Context(), []string{out}, Options{Width: 256}); err == nil {
		t.Error("views were taken at a width that is not theirs")
	}
	if load(tree(t, "A/a.png B/b.png")).Width != view.UnknownWidth {
		t.Error("a width was guessed")
	}
}

func TestTheCacheFollowsAChangedFile(t *testing.T) {
	dir := tree(t, "A/a B/b")
	before := digests(load(dir))
	kit.Check(os.Chtimes(kit.Write(kit.Bytes("other", 2048), dir, "A", "a"), time.Time{}, time.Now().Add(time.Second)))
	if after := digests(load(dir)); after[0] == before[0] || after[1] != before[1] {
		t.Errorf("%x, and then %x", before, after)
	}
}

func TestSetsWithClassesOfOneName(t *testing.T) {
	paths := []string{tree(t, "A/a B/b"), tree(t, "a/c C/d")}
	apart := kit.Must(Load(t.Context(), paths, Options{Apart: true}))
	if got := fmt.Sprint(load(paths...).Classes, apart.Classes); got != "[A B C] [B C set-2/a set/A]" {
		t.Error(got)
	}
}

func FuzzTables(f *testing.F) {
	for _, text := range labelFiles {
		f.Add([]byte(text))
	}
	f.Add([]byte("label,pixel1,pixel2,pixel3,pixel4,hash\n1,0,255,3,4,x\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var it item
		err := labelReader{}.readTable(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), &it)
		if err != nil && (it.labels != nil || it.rows != nil) || it.labels != nil && slices.ContainsFunc(it.labels.rows, func(r labelRow) bool { return r.path == "" }) {
			t.Errorf("%v, with %v", err, it.labels)
		}
	})
}

func FuzzHexDump(f *testing.F) {
	f.Add(hexDump(kit.Bytes("dump", 80)))
	f.Fuzz(func(t *testing.T, text []byte) {
		if data, err := parseHexDump(bytes.NewReader(text)); err == nil && (len(data) < view.MinSize || 3*len(data) > len(text)) {
			t.Errorf("%d bytes from %d characters", len(data), len(text))
		}
	})
}
