package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/view"
)

// An item is what one file of a data set turned out to be.
type item struct {
	name, rel, disk string
	err             error
	image           bool // its content is an image, whether or not it was read as one
	kind            view.Kind
	stored          stored
	sketches        [2][]float32
	digest          uint64
	width           view.RowWidth

	labels []labelRow // for a table of labels
	rows   []Sample   // for a table of pixels
}

// A loader reads one DATA argument.
type loader struct {
	Options
	cache *viewCache
	path  string

	layout   string
	samples  []Sample
	problems []Problem
}

func (l *loader) load(ctx context.Context) error {
	info, err := os.Stat(l.path)
	if err != nil {
		return errors.Unwrap(err)
	}
	items, err := l.read(ctx, []string{l.path})
	if err != nil {
		return err
	}
	if !info.IsDir() && len(items) == 1 && items[0].rel == "" && items[0].rows == nil {
		if items[0].labels == nil {
			return cmp.Or(items[0].err, errors.New("a data set is a folder, an archive, or a .csv file of paths and labels"))
		}
		err = l.fromLabelFile(ctx, items[0].labels)
	} else {
		err = l.fromTree(items)
	}
	if err == nil && len(l.samples) == 0 {
		err = errors.New("it holds no samples: expected a folder for each class, or a .csv file of paths and labels")
		if len(l.problems) > 0 {
			err = fmt.Errorf("none of its %d samples could be read; the first, %s: %s", len(l.problems), l.problems[0].Name, l.problems[0].Cause)
		}
	}
	return err
}

// read examines every file once, and settles whether the set holds views or raw files.
func (l *loader) read(ctx context.Context, paths []string) (items []*item, err error) {
	o := l.Intake
	o.SkipDir = func(folder string) bool { return strayFolder(filepath.Base(folder)) }
	// An APK or a document is a sample, though it is a zip. Only what is named as an archive is a wrapper.
	o.Open = func(f *intake.File) bool { return f.Disk == l.path || wrapper.MatchString(f.Name) }
	var links [][2]string
	o.Passed = func(path, rel string) { links = append(links, [2]string{path, rel}) }
	source := func(ctx context.Context, yield func(*intake.File) error) error {
		err := intake.Paths(paths, o)(ctx, yield)
		// People build sets out of links to files, so those are followed. Links to folders could loop.
		for i := 0; i < len(links) && err == nil; i++ {
			if info, statErr := os.Stat(links[i][0]); statErr == nil && info.IsDir() {
				return fmt.Errorf("%s is a link to a folder, which is not followed; name that folder as a data set of its own", links[i][0])
			}
			err = intake.Paths(links[i][:1], o)(ctx, func(f *intake.File) error {
				f.Rel = path.Join(links[i][1], f.Rel)
				return yield(f)
			})
		}
		return err
	}
	images, others := 0, 0
	err = intake.Map(ctx, source, l.examine, func(it *item) error {
		switch {
		case it == nil:
			return nil
		case errors.Is(it.err, errCache):
			return it.err
		case it.image || it.rows != nil:
			images++
		case it.err == nil && it.labels == nil:
			others++
		}
		items = append(items, it)
		l.Progress.Step("reading", len(items), 0)
		return nil
	})
	if err != nil || l.Input != "" || images+others == 0 {
		return items, err
	}
	if l.Input = Views; images <= others {
		if l.Input = Files; images > 0 { // among raw files, an image is bytes like any other
			return l.read(ctx, paths)
		}
	}
	return items, nil
}

var (
	wrapper = regexp.MustCompile(`(?i)\.(zip|7z|rar|tar|gz|tgz|bz2|xz|txz|zst)$`)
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
	if stray(f) || f.Container != "" && f.Err == nil {
		return nil
	}
	it := &item{name: f.Name, rel: f.Rel, disk: f.Disk, err: f.Err, image: view.IsImage(f.Start)}
	if (isTable(f.Name) || f.Disk == l.path && filepath.Ext(f.Name) == ".txt") && f.Readable() && !intake.IsProgram(f.Start) {
		it.err = l.readTable(f.Reader(ctx), it)
		return it
	}
	if f.Err != nil {
		return it
	}
	width := cmp.Or(l.Width, l.FileWidth, view.DefaultWidth)
	as, build := "file "+width.String(), func() (*view.Views, error) { return renderFile(ctx, f, width) }
	switch {
	case l.Input == Views || l.Input == "" && it.image:
		_, it.kind = view.Identify(f.Name)
		as, it.disk, build = "image", "", func() (*view.Views, error) {
			v := new(view.Views)
			return v, v.Decode(it.kind, f.Reader(ctx), f.Size)
		}
	case isHexDump(f.Name, f.Start):
		it.disk = ""
	}
	var v *view.Views
	if it.stored, v, it.err = l.cache.fetch(as+"\x00"+f.Stamp, build); it.err == nil {
		it.describe(v)
	}
	return it
}

func (it *item) describe(v *view.Views) {
	it.width = v.Width
	it.digest = v.Digest()
	for i, image := range [][]byte{v.Plot, v.Pairs} {
		if image != nil {
			it.sketches[i] = view.Sketch(image)
		}
	}
}

func (l *loader) readTable(r *io.SectionReader, it *item) (err error) {
	if it.rows, err = readPixels(io.NewSectionReader(r, 0, r.Size()), it.name); !errors.Is(err, errNotPixels) {
		return err
	}
	it.labels, err = readLabels(r)
	return err
}

func (l *loader) leaveOut(name string, cause error) {
	l.problems = append(l.problems, Problem{name, cause.Error()})
}

// A labelled item is one whose class, and perhaps part, the layout has given.
type labelled struct {
	*item
	label string
	part  Part
}

// assemble makes samples of labelled files. The three views of one sample are three files.
func (l *loader) assemble(files []labelled) {
	var order []string
	byID := map[string]*[3]*labelled{}
	complete := 0
	for i := range files {
		f := &files[i]
		if f.err == nil && l.Input == Views && !f.image {
			f.err = errors.New("it is not an image, in a set of images")
		}
		id := f.name
		if l.Input == Views {
			id, _ = view.Identify(f.name)
		}
		if id += "\x00" + f.label; byID[id] != nil && byID[id][f.kind] != nil { // a.png beside a.jpg
			id += fmt.Sprint("\x00", i)
		}
		if byID[id] == nil {
			byID[id], order = new([3]*labelled), append(order, id)
		}
		if byID[id][f.kind] = f; !slices.Contains(byID[id][:], nil) {
			complete++
		}
	}
	for _, id := range order {
		views := slices.DeleteFunc(slices.Clone(byID[id][:]), func(f *labelled) bool { return f == nil })
		first := views[0]
		if bad := slices.IndexFunc(views, func(f *labelled) bool { return f.err != nil }); bad >= 0 {
			l.leaveOut(views[bad].name, views[bad].err)
			continue
		} else if first.kind != view.Plot {
			l.leaveOut(first.name, errors.New("its plot is missing"))
			continue
		} else if len(views) < 3 && 2*complete > len(order) {
			l.leaveOut(first.name, errors.New("its head or pairs view is missing, which the other samples have"))
			continue
		}
		x := Sample{Name: first.name, File: first.disk, Part: first.part, label: first.label, width: first.width, sketches: first.sketches}
		if len(views) == 3 {
			x.sketches[1] = views[view.Pairs].sketches[1]
		} else {
			views = views[:1]
		}
		for _, f := range views {
			x.stored, x.Digest = append(x.stored, f.stored), x.Digest^f.digest
		}
		l.samples = append(l.samples, x)
	}
}
