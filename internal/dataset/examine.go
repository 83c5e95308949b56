package dataset

import (
	"cmp"
	"context"
	"io"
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
	cached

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
func (l *loader) readView(ctx context.Context, f *intake.File, it *item) (err error) {
	it.cached, err = l.cache.fetch("view\x00"+f.Stamp, false, func() (v *view.Views, s summary, err error) {
		v = new(view.Views)
		if it.kind == tokensKind {
			return v, s, v.DecodeTokens(f.Reader(ctx), f.Size)
		}
		err = v.Decode(it.kind, f.Reader(ctx), f.Size)
		// The file is taken to go on past its head, or every section would seem empty.
		s.Packed = v.Head != nil && facts.HeadLooksPacked(v.Head)
		return v, s, err
	})
	return err
}

func (l *loader) readRaw(ctx context.Context, f *intake.File, it *item) (err error) {
	if l.TokensOnly {
		it.cached, err = l.cache.fetch("tokens\x00"+f.Stamp, false, func() (*view.Views, summary, error) {
			v, err := renderFile(ctx, f, l.Intake.Limits, smallestTokens)
			return v, summary{}, err
		})
	} else {
		width := cmp.Or(l.Width, l.FileWidth, view.DefaultWidth)
		it.cached, err = l.cache.fetch("file "+width.String()+"\x00"+f.Stamp, l.TLSH, func() (*view.Views, summary, error) {
			return l.render(ctx, f, width)
		})
	}
	if !l.TLSH {
		it.TLSH = tlsh.Digest{} // whatever the cache happens to hold
	}
	if isHexDump(f.Name, f.Start) {
		it.disk = ""
	}
	return err
}

// render returns a raw file's views, and what else is known only from its bytes.
func (l *loader) render(ctx context.Context, f *intake.File, width view.RowWidth) (v *view.Views, s summary, err error) {
	var hash tlsh.Hash
	var tee io.Writer
	if l.TLSH {
		tee = &hash
	}
	if v, err = renderFile(ctx, f, l.Intake.Limits, allViews(width, tee)); err != nil {
		return nil, s, err
	}
	if l.TLSH {
		s.TLSH = hash.Digest()
		s.HasTLSH = true
	}
	if f.IsPacked() { // its views are of its content, unless that could not be had
		s.Packed = facts.HeadLooksPacked(v.Head)
	} else {
		s.Packed = facts.Read(f.Reader(ctx), f.Start, facts.Glance).Packing != nil
	}
	return v, s, nil
}
