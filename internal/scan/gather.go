package scan

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/result"
)

// tokensFile follows the kinds of image among a sample's files.
const tokensFile = view.Pairs + 1

// Rendered is a sample given as the files that render writes. Its result has the path, size and hash of its plot.
type Rendered struct {
	*result.Result
	Views view.Views

	id    string
	files [tokensFile + 1]bool // which of its files have been met
	// inArchive and tokensOnDisk are about its plot. If neither is set, no tokens file is to come.
	inArchive, tokensOnDisk bool
}

// Gather groups rendered files into samples, and yields each once it has all that the model reads.
// A sample in an archive goes without tokens once the archive has ended without them.
// A sample that lacks an image is yielded, failed, at the end.
func Gather(ctx context.Context, m *model.Model, paths []string, o intake.Options, yield func(*Rendered) error) error {
	g := gatherer{model: m, yield: yield, byID: map[string]*Rendered{}}
	type decoded struct {
		part  *Rendered
		depth int
	}
	work := func(ctx context.Context, f *intake.File) decoded { return decoded{decode(ctx, f), f.Depth} }
	err := intake.Map(ctx, intake.Paths(withSiblings(paths), o), work, func(file decoded) error {
		if file.depth == 0 {
			if err := g.endArchive(); err != nil {
				return err
			}
		}
		if file.part == nil || file.part.files[tokensFile] && !readsTokens(m) {
			return nil
		}
		return g.add(file.part)
	})
	if err != nil {
		return err
	}
	return g.end()
}

// withSiblings adds to the paths the other files of each sample that one of them names.
func withSiblings(paths []string) (all []string) {
	listed := map[string]bool{}
	for _, path := range paths {
		for _, name := range siblings(path) {
			if !listed[name] {
				listed[name] = true
				all = append(all, name)
			}
		}
	}
	return all
}

func siblings(path string) (names []string) {
	if id, ok := view.IdentifyTokens(path); ok {
		for kind := range view.Pairs + 1 {
			if isFile(kind.FileName(id)) {
				names = append(names, kind.FileName(id))
			}
		}
		return append(names, path)
	}
	names = view.Siblings(path)
	if id, _ := view.Identify(path); id != path && isFile(view.TokensFileName(id)) {
		names = append(names, view.TokensFileName(id))
	}
	return names
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// A gatherer joins files into samples. A sample with no Result has been yielded, and marks its other files as dealt with.
type gatherer struct {
	model *model.Model
	yield func(*Rendered) error

	samples []*Rendered
	byID    map[string]*Rendered
	// archiveStart is the first of the samples that may lie in the current archive.
	archiveStart int
}

func (g *gatherer) add(part *Rendered) error {
	sample := g.byID[part.id]
	switch {
	case sample == nil || sample.files[view.Plot] && part.files[view.Plot]:
		sample = part
		g.byID[part.id] = part
		g.samples = append(g.samples, part)
	case sample.Result != nil:
		sample.merge(part)
	}
	if !g.hasImages(sample) || g.awaitsTokens(sample) {
		return nil
	}
	return g.finish(sample)
}

// hasImages reports whether a sample is still to be yielded, and needs no more images.
func (g *gatherer) hasImages(sample *Rendered) bool {
	if sample.Result == nil || !sample.files[view.Plot] {
		return false
	}
	return !g.model.AllViews() || sample.Views.Complete() || sample.Status != result.OK
}

func (g *gatherer) awaitsTokens(sample *Rendered) bool {
	if !readsTokens(g.model) || sample.files[tokensFile] || sample.Status != result.OK {
		return false
	}
	return sample.inArchive || sample.tokensOnDisk
}

func (g *gatherer) finish(sample *Rendered) error {
	if err := g.model.CheckWidth(sample.Views.Width); err != nil && sample.Status == result.OK {
		sample.Fail(result.Unreadable, err)
	}
	done := *sample
	sample.Result = nil
	sample.Views = view.Views{}
	return g.yield(&done)
}

// endArchive yields the samples that waited only for tokens from the archive that has just ended.
func (g *gatherer) endArchive() error {
	samples := g.samples[g.archiveStart:]
	g.archiveStart = len(g.samples)
	for _, sample := range samples {
		if !sample.inArchive || !g.hasImages(sample) {
			continue
		}
		if err := g.finish(sample); err != nil {
			return err
		}
	}
	return nil
}

// end yields all the samples that still wait for a file.
func (g *gatherer) end() error {
	for _, sample := range g.samples {
		switch {
		case sample.Result == nil:
			continue
		case sample.Status != result.OK || g.hasImages(sample):
		case sample.files[view.Plot]:
			sample.Fail(result.Unreadable, model.ErrNeedsViews)
		default:
			sample.Fail(result.Unreadable, errors.New("its plot is missing"))
		}
		if err := g.finish(sample); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rendered) merge(part *Rendered) {
	failed := r.Result
	if part.Status != result.OK {
		failed = part.Result
	}
	for kind, image := range part.Views.Images() {
		if part.files[kind] {
			r.files[kind] = true
			*r.Views.Images()[kind] = *image
		}
	}
	if part.files[tokensFile] {
		r.files[tokensFile] = true
		r.Views.Tokens = part.Views.Tokens
	}
	if part.files[view.Plot] {
		r.Result = part.Result
		r.Views.Width = part.Views.Width
		r.inArchive, r.tokensOnDisk = part.inArchive, part.tokensOnDisk
	}
	if failed.Status != result.OK && failed != r.Result {
		r.Fail(failed.Status, fmt.Errorf("%s: %s", failed.Path, failed.Error))
	}
}

// decode reads one of a sample's files. It returns nil for a container.
func decode(ctx context.Context, f *intake.File) *Rendered {
	if f.Container != "" && f.Err == nil {
		return nil
	}
	if id, ok := view.IdentifyTokens(f.Name); ok {
		return decodeTokens(ctx, f, id)
	}
	id, kind := view.Identify(f.Name)
	part := &Rendered{Result: begin(f), id: id, inArchive: f.Depth > 0}
	part.files[kind] = true
	if f.Status == result.Partial { // a container has no views, and so no family
		part.Status = result.Unreadable
	}
	if f.Err != nil {
		return part
	}
	if kind == view.Plot && f.Disk != "" {
		diskID, _ := view.Identify(f.Disk)
		part.tokensOnDisk = isFile(view.TokensFileName(diskID))
	}
	sum, err := hashFile(f.Reader(ctx))
	if err == nil {
		part.SHA256 = hex.EncodeToString(sum[:])
		err = part.Views.Decode(kind, f.Reader(ctx), f.Size)
	}
	if err != nil {
		part.Fail(intake.StatusOf(err), err)
	}
	return part
}

func decodeTokens(ctx context.Context, f *intake.File, id string) *Rendered {
	part := &Rendered{Result: result.New(f.Name, f.Size), id: id}
	part.files[tokensFile] = true
	// Whatever the walk made of it, the decoder judges it: a sound tokens file may be smaller than any sample.
	if !f.Readable() {
		part.Fail(f.Status, f.Err)
	} else if err := part.Views.DecodeTokens(f.Reader(ctx), f.Size); err != nil {
		part.Fail(intake.StatusOf(err), err)
	}
	return part
}
