package dataset

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/facts"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/tlsh"
	"github.com/malkin-project/malkin/internal/view"
)

// An item is what one file of a data set turned out to be.
type item struct {
	name, rel, disk string
	err             error
	image           bool      // its content is an image, whether or not it was read as one
	kind            view.Kind // Plot for a raw file
	stored          stored
	sketches        [2][]float32
	digest          uint64
	width           view.RowWidth
	sha256          [32]byte
	tlsh            tlsh.Digest
	hasTokens       bool
	packed          bool

	// table is set for a file that was read as a table, even if that failed.
	table bool
	// guessed marks a table that may as well be a sample.
	guessed bool
	labels  *labelFile // for a table of labels
	rows    []Sample   // for a table of pixels
}

// tokensKind is the kind of an ID.tokens file, which follows the kinds of image.
const tokensKind = view.Pairs + 1

// identify splits the name of a file in a set of views into its sample and its kind.
func identify(name string) (id string, kind view.Kind) {
	if id, ok := view.IdentifyTokens(name); ok {
		return id, tokensKind
	}
	return view.Identify(name)
}

var (
	wrapper = regexp.MustCompile(`(?i)\.(zip|7z|rar|tar|gz|tgz|bz2|xz|txz|zst|lz4|lzma|lz|cpio)$`)
	junk    = regexp.MustCompile(`(?i)^(\.DS_Store|\._.*|\.git.*|\.directory|\.~lock.*|~\$.*\.(csv|xlsx)|(eh)?Thumbs\.db|desktop\.ini)$`)
	notice  = regexp.MustCompile(`(?i)^(.*[-_ ])?(readme|licen[cs]e|copying|notice)(\.(txt|md|rst|pdf|html?))?$`)
	// listing is the start of the disassembly that BIG2015 puts beside each .bytes file.
	listing = regexp.MustCompile(`^\s*\S+:[0-9A-F]{8}\s`)
)

func strayFolder(name string) bool { return name == "__MACOSX" || strings.HasPrefix(name, ".") }

func stray(f *intake.File) bool {
	dir, name := path.Split(f.Rel)
	return junk.MatchString(name) || slices.ContainsFunc(strings.Split(dir, "/"), strayFolder) ||
		!intake.IsProgram(f.Start) && (notice.MatchString(name) || path.Ext(name) == ".asm" && listing.Match(f.Start))
}

func isTable(name string) bool {
	return slices.Contains([]string{".csv", ".tsv"}, strings.ToLower(filepath.Ext(name)))
}

// examine reads one file. It returns nil for one that is no part of the data.
func (l *loader) examine(ctx context.Context, f *intake.File) *item {
	named := l.selected.names(f.Name)
	isWrapper := f.Container != "" && f.Err == nil && !l.selected.isSample(f.Name)
	if isWrapper || stray(f) && !named || l.selected.passesOver(f.Name) {
		return nil
	}
	it := &item{name: f.Name, rel: f.Rel, disk: f.Disk, err: f.Err, image: view.IsImage(f.Start)}
	if !named && l.readIfTable(ctx, f, it) {
		return it
	}
	_, kind := identify(f.Name)
	switch {
	case l.Input == Views || l.Input == "" && (it.image || kind == tokensKind):
		it.kind = kind
		it.disk = ""
		// A tokens file may be smaller than any sample.
		if f.Err == nil || kind == tokensKind && f.Readable() {
			it.err = l.readView(ctx, f, it)
		}
	case f.Err == nil:
		it.err = l.readRaw(ctx, f, it)
	}
	return it
}

// readView reads one image of a sample, or its tokens.
func (l *loader) readView(ctx context.Context, f *intake.File, it *item) error {
	at, e, err := l.cache.fetch("view\x00"+f.Stamp, false, func() (entry, error) {
		e := entry{Views: new(view.Views)}
		if it.kind == tokensKind {
			return e, e.DecodeTokens(f.Reader(ctx), f.Size)
		}
		return e, e.Decode(it.kind, f.Reader(ctx), f.Size)
	})
	if err != nil {
		return err
	}
	it.describe(at, e)
	if e.Head != nil {
		// The file is taken to go on past its head, or every section would seem empty.
		it.packed = facts.HeadLooksPacked(e.Head)
	}
	return nil
}

func (l *loader) readRaw(ctx context.Context, f *intake.File, it *item) error {
	width := cmp.Or(l.Width, l.FileWidth, view.DefaultWidth)
	at, e, err := l.cache.fetch("file "+width.String()+"\x00"+f.Stamp, l.TLSH, func() (entry, error) {
		if !l.TLSH {
			v, err := renderFile(ctx, f, l.Intake.Limits, width, nil)
			return entry{Views: v}, err
		}
		var hash tlsh.Hash
		v, err := renderFile(ctx, f, l.Intake.Limits, width, &hash)
		return entry{v, new(hash.Digest())}, err
	})
	if err != nil {
		return err
	}
	it.describe(at, e)
	if f.IsPacked() { // its views are of its content, unless that could not be had
		it.packed = facts.HeadLooksPacked(e.Head)
	} else {
		it.packed = facts.Read(f.Reader(ctx), f.Start, facts.Glance).Packing != nil
	}
	if l.TLSH {
		it.tlsh = *e.tlsh
	}
	if isHexDump(f.Name, f.Start) {
		it.disk = ""
	}
	return nil
}

func (it *item) describe(at stored, e entry) {
	it.stored = at
	it.width = e.Width
	it.digest = e.Digest()
	it.sha256 = e.SHA256
	it.hasTokens = e.Tokens != nil
	for i, image := range [][]byte{e.Plot, e.Pairs} {
		if image != nil {
			it.sketches[i] = view.Sketch(image)
		}
	}
}
