package dataset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/tokens"
	"github.com/malkin-project/malkin/internal/view"
)

// A viewReader takes from some bytes their SHA-256, and all or some of their views.
type viewReader func(src io.ReaderAt, size int64) (*view.Views, error)

// allViews also writes the bytes to tee, if there is one.
func allViews(width view.RowWidth, tee io.Writer) viewReader {
	return func(src io.ReaderAt, size int64) (*view.Views, error) { return view.Read(src, size, width, tee) }
}

func smallestTokens(src io.ReaderAt, size int64) (*view.Views, error) {
	found, sum, err := tokens.Read(io.NewSectionReader(src, 0, size), size)
	if err != nil {
		return nil, err
	}
	return &view.Views{Tokens: found.Smallest(), SHA256: sum}, nil
}

// renderFile reads the views of a raw file, of a packed program's content, or of the bytes that a BIG2015 hex dump spells.
func renderFile(ctx context.Context, f *intake.File, limits intake.Limits, read viewReader) (*view.Views, error) {
	if f.IsPacked() {
		return renderPacked(ctx, f, limits, read)
	}
	if !isHexDump(f.Name, f.Start) {
		return read(f.Reader(ctx), f.Size)
	}
	data, err := parseHexDump(f.Reader(ctx))
	if err != nil {
		return nil, err
	}
	return read(intake.Literal(data), int64(len(data)))
}

// renderPacked keeps the packed file's hash, which is the one that people know the sample by.
func renderPacked(ctx context.Context, f *intake.File, limits intake.Limits, read viewReader) (*view.Views, error) {
	content, err := f.Content(ctx, limits)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	v, err := read(content.Reader(ctx), content.Size)
	if err == nil && content.Hash != nil {
		v.SHA256, err = content.Hash.Sum(ctx)
	}
	return v, err
}

// Render writes the views of every sample under dir, at its path below its
// input; with several inputs, a folder's name is kept too. It returns how many it wrote.
func Render(ctx context.Context, paths []string, dir string, width view.RowWidth, o intake.Options, p progress.Reporter, failed func(Problem)) (n int, err error) {
	type rendered struct {
		name, id string
		files    ViewFiles
		err      error
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return 0, err
	}
	out, err := os.Stat(dir)
	if err != nil {
		return 0, err
	}
	source := func(ctx context.Context, yield func(*intake.File) error) error {
		for _, path := range paths {
			if in, err := os.Stat(path); err == nil && os.SameFile(in, out) {
				return errors.New("the output folder is one of the inputs; choose another")
			}
			var wrappers unwrapper
			o.Open = func(f *intake.File) bool { return f.Rel == "" && f.Disk == "" || wrappers.open(f) }
			o.SkipDir = func(folder string) bool {
				in, err := os.Stat(folder)
				return strayFolder(filepath.Base(folder)) || err == nil && os.SameFile(in, out)
			}
			err := intake.Paths([]string{path}, o.KeepPacked())(ctx, func(f *intake.File) error {
				wrappers.place(f)
				if f.Rel == "" && path == "-" {
					f.Rel = "stdin"
				} else if f.Rel == "" {
					f.Rel = filepath.Base(path)
				} else if len(paths) > 1 {
					f.Rel = setName(path) + "/" + f.Rel
				}
				return yield(f)
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	taken := map[string]bool{}
	err = intake.Map(ctx, source, func(ctx context.Context, f *intake.File) *rendered {
		if stray(f) || f.Container != "" && f.Err == nil {
			return nil
		}
		r := &rendered{name: f.Name, id: filepath.FromSlash(f.Rel), err: f.Err}
		if r.err == nil {
			var v *view.Views
			if v, r.err = renderFile(ctx, f, o.Limits, allViews(width, nil)); r.err == nil {
				r.files = EncodeViews(v)
			}
		}
		return r
	}, func(r *rendered) error {
		if r == nil {
			return nil
		}
		// The plot of "a.head" would pass for the head of "a", and two samples may share a name.
		id := r.id
		for i := 2; taken[strings.ToLower(id)] || slices.Contains([]string{".head", ".pairs"}, strings.ToLower(filepath.Ext(id))); i++ {
			id = fmt.Sprint(r.id, "~", i)
		}
		if taken[strings.ToLower(id)] = true; r.err == nil {
			r.err = r.files.Write(dir, id)
		}
		if r.err != nil {
			failed(Problem{r.name, r.err.Error()})
		} else {
			n++
			p.Step("rendering", n, 0)
		}
		return nil
	})
	return n, err
}

// ViewFiles holds the content of a sample's files, by the ending that each adds to the sample's id.
type ViewFiles map[string][]byte

// EncodeViews returns the files for the images and tokens that [view.Read] gave.
func EncodeViews(v *view.Views) ViewFiles {
	files := ViewFiles{view.TokensFileName(""): v.Tokens.Encode()}
	for kind, image := range v.Encode() {
		files[view.Kind(kind).FileName("")] = image
	}
	return files
}

// Write writes the files under dir.
func (files ViewFiles) Write(dir, id string) error {
	if !filepath.IsLocal(id) {
		return errors.New("its name would lead out of the output folder")
	}
	id = filepath.Join(dir, id)
	if err := os.MkdirAll(filepath.Dir(id), 0o777); err != nil {
		return err
	}
	for ending, data := range files {
		if err := os.WriteFile(id+ending, data, 0o666); err != nil {
			return err
		}
	}
	return nil
}
