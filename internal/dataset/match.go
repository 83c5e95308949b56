package dataset

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/view"
)

// A matcher finds the row of a label file for each file around it.
type matcher struct {
	table  *item
	byPath map[string]*labelRow
	byHash map[string][]*labelRow
	// hashes holds those of the files and archives that their SHA-256 alone did not match.
	hashes map[string][]fileHashes
}

// fileHashes holds a file's SHA-256, SHA-1 and MD5.
type fileHashes [3]string

func newMatcher(t *item) *matcher {
	m := &matcher{table: t, byPath: map[string]*labelRow{}, byHash: map[string][]*labelRow{}}
	for i := range t.labels.rows {
		row := &t.labels.rows[i]
		for _, hash := range row.hashes {
			m.byHash[hash] = append(m.byHash[hash], row)
		}
		if row.hashes != nil && (t.labels.pathsRepeat || isHash(row.path)) {
			continue
		}
		for _, name := range spellings(row.path) {
			name = strings.ReplaceAll(name, `\`, "/")
			m.byPath[path.Clean(name)] = row
			m.byPath[path.Clean(strings.ReplaceAll(name, "!", "/"))] = row // as item.rel names a member
		}
	}
	return m
}

// find matches a file by its content, else by an archive around it, else by a hash in its name, else by its path.
func (m *matcher) find(it *item) (*labelRow, error) {
	named := m.findByPath(it)
	for _, hash := range m.hashesOf(it) {
		rows := m.byHash[hash]
		if rows == nil {
			continue
		}
		if named != nil && slices.Contains(rows, named) {
			return named, nil
		}
		joined := *rows[0]
		joined.dateCells = nil
		for _, row := range rows[1:] {
			if err := joined.join(*row); err != nil {
				return nil, fmt.Errorf("line %d of %s: %w", row.line, path.Base(m.table.name), err)
			}
			joined.date = earlier(joined.date, row.date)
		}
		return &joined, nil
	}
	return named, nil
}

func (m *matcher) hashesOf(it *item) []string {
	own := hex.EncodeToString(it.SHA256[:])
	all := []string{own}
	for _, hashes := range m.hashes[it.name] {
		if hashes[0] == own || it.SHA256 == [sha256.Size]byte{} { // an archive may hold several members of one name
			all = append(all, hashes[:]...)
		}
	}
	for _, archive := range enclosing(it.name) {
		for _, hashes := range m.hashes[archive] {
			all = append(all, hashes[:]...)
		}
	}
	// A view or a disarmed copy has only its name to tell what it was made from.
	words := strings.FieldsFunc(strings.ToLower(it.rel), func(r rune) bool { return strings.ContainsRune("/._- ", r) })
	for _, word := range slices.Backward(words) {
		if isHash(word) {
			all = append(all, word)
		}
	}
	return all
}

// findByPath matches by path, else by name, else by name without its ending.
func (m *matcher) findByPath(it *item) *labelRow {
	rel := strings.TrimPrefix(it.rel, path.Dir(m.table.rel)+"/")
	id, _ := identify(rel)
	for _, name := range []string{rel, view.Plot.FileName(id), id, strings.TrimSuffix(rel, path.Ext(rel)), path.Dir(rel)} {
		for _, key := range []string{name, path.Base(name)} {
			if row, ok := m.byPath[key]; ok {
				return row
			}
		}
	}
	return nil
}

// hashUnmatched reads again the files that a table of hashes does not match by their SHA-256, with what lies around and in them.
func (l *loader) hashUnmatched(ctx context.Context, m *matcher, files []*item) error {
	unmatched, around := map[string]bool{}, map[string]bool{}
	for _, it := range files {
		if m.table.labels.hashed && it.err == nil && m.byHash[hex.EncodeToString(it.SHA256[:])] == nil {
			unmatched[it.name] = true
			for _, archive := range enclosing(it.name) {
				around[archive] = true
			}
		}
	}
	if len(unmatched) == 0 {
		return nil
	}
	wanted := func(name string) bool {
		return unmatched[name] || around[name] || slices.ContainsFunc(enclosing(name), func(outer string) bool { return unmatched[outer] })
	}
	type hashed struct {
		name   string
		hashes fileHashes
	}
	hash := func(ctx context.Context, f *intake.File) *hashed {
		if !f.Readable() || !wanted(f.Name) || l.isArgument(f) {
			return nil
		}
		a, b, c := sha256.New(), sha1.New(), md5.New()
		if _, err := io.Copy(io.MultiWriter(a, b, c), f.Reader(ctx)); err != nil {
			return nil // it stays unmatched, and is counted
		}
		return &hashed{f.Name, fileHashes{hex.EncodeToString(a.Sum(nil)), hex.EncodeToString(b.Sum(nil)), hex.EncodeToString(c.Sum(nil))}}
	}
	m.hashes = map[string][]fileHashes{}
	open := func(f *intake.File) bool { return around[f.Name] || unmatched[f.Name] && intake.IsArchive(f) }
	return intake.Map(ctx, l.source(l.roots, open), hash, func(h *hashed) error {
		if h != nil {
			m.hashes[h.name] = append(m.hashes[h.name], h.hashes)
		}
		return nil
	})
}

// archivesInDisguise returns the files that have no row, but hold a member that has.
func (m *matcher) archivesInDisguise(files []*item) map[string]bool {
	holdsMatch := map[string]bool{}
	for name := range m.hashes {
		if m.hasRow(name) {
			for _, archive := range enclosing(name) {
				holdsMatch[archive] = true
			}
		}
	}
	archives := map[string]bool{}
	for _, it := range files {
		if holdsMatch[it.name] && !m.hasRow(it.name) {
			archives[it.name] = true
		}
	}
	return archives
}

// hasRow reports whether a row has one of the hashes that were computed for a name.
func (m *matcher) hasRow(name string) bool {
	return slices.ContainsFunc(m.hashes[name], func(hashes fileHashes) bool {
		return slices.ContainsFunc(hashes[:], func(hash string) bool { return m.byHash[hash] != nil })
	})
}
