// Package nest hides a file in random nests of containers, for tests of the rule that no known file gets through.
package nest

import (
	"bytes"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// Wrap returns an input that holds the payload within one to three containers, and a name for it that any file system takes.
// It draws odd names for members, joins containers end to end, and puts the payload where no member accounts for it.
// The neighbours, or some text if there are none, lie beside the payload.
// Under default limits, the payload can always be had again, byte for byte, provided that it is not text and does not start with a zero or white space.
func Wrap(t *rapid.T, payload []byte, neighbours ...[]byte) (name string, data []byte) {
	if len(neighbours) == 0 {
		neighbours = [][]byte{bytes.Repeat([]byte("A harmless note.\n"), 12)}
	}
	w := wrapper{t, neighbours}
	data = payload
	for range rapid.IntRange(1, 3).Draw(t, "layers") {
		data = w.layer(data)
	}
	return rapid.SampledFrom(inputNames).Draw(t, "input name"), data
}

var inputNames = []string{"in.zip", "stream", ".cache", "app.apk", "report.docx", "a.tar.gz", "a b!c.exe", "note.txt"}

var memberNames = []string{
	"a.exe", "sub/b.dll", "..", ".", "/", "", "../../up", `..\..\up`, "/absolute", ".cache", "a!b", "fäcture.exe",
	"META-INF/MANIFEST.MF", "AndroidManifest.xml", "[Content_Types].xml", strings.Repeat("long/", 30) + "name",
}

// A Member is a file to put in a container.
type Member struct {
	Name string
	Data []byte
}

type wrapper struct {
	t          *rapid.T
	neighbours [][]byte
}

var archives = map[string]func(...Member) []byte{
	"zip": Zip, "stored zip": StoredZip, "tar": Tar, "7z": SevenZip, "rar": RAR, "iso": ISO, "mail": Mail,
}

var compressors = map[string]func([]byte) []byte{"gzip": Gzip, "xz": XZ, "zstd": Zstd}

// hiders put a file where no member accounts for it, in a container that also has an honest member.
var hiders = map[string]func(hidden []byte, honest Member) []byte{
	"unlisted zip entry":   unlistedInZip,
	"after deflate":        afterDeflate,
	"zip folder":           inZipFolder,
	"zip comment":          inZipComment,
	"zip extra field":      inZipExtra,
	"APK signing block":    inSigningBlock,
	"tar folder":           inTarFolder,
	"PAX record":           inPAXRecord,
	"after a tar, in gzip": func(hidden []byte, honest Member) []byte { return Gzip(slices.Concat(Tar(honest), hidden)) },
	"gzip extra field":     inGzipExtra,
	"skippable frame":      inSkippableFrame,
	"mail preamble":        inPreamble,
	"inline mail part":     inInlinePart,
}

func pick[T any](t *rapid.T, label string, choices map[string]T) T {
	var names []string
	for name := range choices {
		names = append(names, name)
	}
	slices.Sort(names)
	return choices[rapid.SampledFrom(names).Draw(t, label)]
}

func (w wrapper) member(data []byte) Member {
	return Member{rapid.SampledFrom(memberNames).Draw(w.t, "member name"), data}
}

func (w wrapper) neighbour() []byte {
	return w.neighbours[rapid.IntRange(0, len(w.neighbours)-1).Draw(w.t, "neighbour")]
}

func (w wrapper) layer(data []byte) []byte {
	switch rapid.SampledFrom([]string{"member", "hidden", "appended", "joined before", "joined after"}).Draw(w.t, "layer") {
	case "hidden":
		return pick(w.t, "hiding place", hiders)(data, w.member(w.neighbour()))
	case "appended":
		return slices.Concat(w.container(w.neighbour()), data)
	case "joined before":
		return slices.Concat(w.container(data), w.container(w.neighbour()))
	case "joined after":
		return slices.Concat(w.container(w.neighbour()), w.container(data))
	}
	return w.container(data)
}

// container puts data in an honest container.
func (w wrapper) container(data []byte) []byte {
	kind := rapid.SampledFrom([]string{"archive", "compressed", "compressed tar"}).Draw(w.t, "container")
	if kind == "compressed" {
		return pick(w.t, "compressor", compressors)(data)
	}
	members := []Member{w.member(data)}
	for range rapid.IntRange(0, 2).Draw(w.t, "neighbours") {
		members = slices.Insert(members, rapid.IntRange(0, len(members)).Draw(w.t, "place"), w.member(w.neighbour()))
	}
	if kind == "compressed tar" {
		return pick(w.t, "compressor", compressors)(Tar(members...))
	}
	return pick(w.t, "archive", archives)(members...)
}
