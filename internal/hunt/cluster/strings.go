package cluster

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/tokens"
)

const (
	maxStrings = 5
	// A shorter word is often a run of machine code, and a longer one a mangled name or an encoded blob.
	minReadable = 8
	maxReadable = 40
)

// readStrings reads each group's typical member again, since a profile has only the hashes of its words.
// A group whose member can no longer be read has no strings, and gets a note.
func (j Job) readStrings(ctx context.Context, groups []Group, parts []Part) error {
	groupsOf := map[string][]int{} // an archive may hold two members of one name
	disks := map[string]bool{}
	for i, g := range groups {
		if len(parts[i].Words) > 0 {
			typical := g.Members[0]
			groupsOf[typical.Path] = append(groupsOf[typical.Path], i)
			disks[typical.disk] = true
		}
	}
	read := func(ctx context.Context, f *intake.File) map[int][]string {
		found := map[int][]string{}
		for _, i := range groupsOf[f.Name] {
			if content, err := f.Content(ctx, j.Intake.Limits); err == nil && content.Readable() {
				found[i] = spell(content.Reader(ctx), parts[i].Words)
				content.Close()
			}
		}
		return found
	}
	source := intake.Paths(slices.Sorted(maps.Keys(disks)), j.Intake.KeepPacked())
	err := intake.Map(ctx, source, read, func(found map[int][]string) error {
		for i, texts := range found {
			if len(texts) > len(groups[i].Strings) {
				groups[i].Strings = texts
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, g := range groups {
		if len(parts[i].Words) > 0 && g.Strings == nil {
			j.Progress.Notef("group %d has no strings, as %s could not be read a second time", g.ID, g.Members[0].Path)
		}
	}
	return nil
}

// spell returns the text of the most readable and widely held words, or nil if the file cannot be read.
func spell(data *io.SectionReader, words []Word) []string {
	hashes := make([]uint32, len(words))
	for i, word := range words {
		hashes[i] = word.Hash
	}
	places, err := tokens.FindWords(data, hashes)
	if err != nil {
		return nil
	}
	holdersOf := map[string]int{}
	for i, place := range places {
		if place.Length == 0 { // the file has changed
			continue
		}
		text, err := place.Text(data, maxReadable)
		if err != nil {
			return nil
		}
		if place.Letters() > maxReadable {
			text += "…"
		}
		holdersOf[text] = max(holdersOf[text], words[i].Holders)
	}
	awkwardness := func(text string) int { return max(0, minReadable-len(text), min(1, len(text)-maxReadable)) }
	texts := slices.SortedFunc(maps.Keys(holdersOf), func(a, b string) int {
		return cmp.Or(awkwardness(a)-awkwardness(b), holdersOf[b]-holdersOf[a], len(b)-len(a), strings.Compare(a, b))
	})
	return texts[:min(len(texts), maxStrings)]
}
