package dataset

import (
	"errors"
	"fmt"
	"time"

	"github.com/malkin-project/malkin/internal/view"
)

// A labelled item is one whose class, and perhaps part and date, the layout has given.
type labelled struct {
	*item
	label string
	// written is the label as a label file has it.
	written string
	part    Part
	date    time.Time
}

// sampleFiles holds the files of one sample by kind. A raw file takes the place of the plot.
type sampleFiles [tokensKind + 1]*labelled

func (files *sampleFiles) allImages() bool {
	return files[view.Plot] != nil && files[view.Head] != nil && files[view.Pairs] != nil
}

// assemble makes samples of labelled files. The views of one sample are up to four files.
func (l *loader) assemble(files []labelled) {
	var samples []*sampleFiles
	byID := map[string]*sampleFiles{}
	for i := range files {
		f := &files[i]
		id := f.name
		if l.Input == Views {
			id, _ = identify(f.name)
			if f.err == nil && !f.image && f.kind != tokensKind {
				f.err = errors.New("it is not an image, in a set of images")
			}
		}
		id += "\x00" + f.label
		if byID[id] != nil && byID[id][f.kind] != nil { // a.png beside a.jpg
			id += fmt.Sprint("\x00", i)
		}
		if byID[id] == nil {
			byID[id] = new(sampleFiles)
			samples = append(samples, byID[id])
		}
		byID[id][f.kind] = f
	}
	complete := 0
	for _, sample := range samples {
		if sample.allImages() {
			complete++
		}
	}
	for _, sample := range samples {
		if name, err := sample.check(2*complete > len(samples)); err != nil {
			l.leaveOut(name, err)
		} else {
			l.samples = append(l.samples, sample.join())
		}
	}
}

// check returns the file that keeps these from being a sample, and the cause.
func (files *sampleFiles) check(needAllImages bool) (name string, err error) {
	for _, f := range files {
		switch {
		case f == nil:
		case f.err != nil:
			return f.name, f.err
		case name == "":
			name = f.name
		}
	}
	switch {
	case files[view.Plot] == nil:
		return name, errors.New("its plot is missing")
	case needAllImages && !files.allImages():
		return name, errors.New("its head or pairs view is missing, which the other samples have")
	}
	return "", nil
}

func (files *sampleFiles) join() Sample {
	plot := files[view.Plot]
	x := Sample{
		Name: plot.name, File: plot.disk, Part: plot.part, Date: plot.date,
		SHA256: plot.SHA256, TLSH: plot.TLSH, Packed: plot.Packed,
		label: plot.label, written: plot.written, width: view.RowWidth(plot.Width), sketches: plot.sketches,
	}
	used := []*labelled{plot}
	if files.allImages() {
		used = append(used, files[view.Head], files[view.Pairs])
		x.Packed = files[view.Head].Packed
		x.sketches[1] = files[view.Pairs].sketches[1]
	}
	if files[tokensKind] != nil {
		used = append(used, files[tokensKind])
	}
	for _, f := range used {
		x.stored = append(x.stored, f.stored)
		x.Digest ^= f.Digest
		x.HasTokens = f.HasTokens // the last file is the one that has them
	}
	return x
}
