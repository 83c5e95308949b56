package dataset

import (
	"slices"
	"strings"
)

// A selection holds the files and archive members that a label file names.
type selection struct {
	rows map[string]labelRow
	// archives holds whatever lies around a named member. It is opened whatever its name ends in.
	archives  map[string]bool
	unwrapper *unwrapper
}

// addMember selects a member, if the row's path is an archive on disk, "!" and a member's name.
// It returns the archive, or "" if there is none.
func (s *selection) addMember(dir string, row labelRow) (archive string) {
	for _, path := range spellings(row.path) {
		for _, outer := range enclosing(path) {
			found := locate(dir, outer)
			if found == "" {
				continue
			}
			archive = found
			name := archive + path[len(outer):]
			s.rows[name] = row
			for _, around := range enclosing(name) {
				s.archives[around] = true
			}
			break
		}
	}
	return archive
}

// enclosing returns the names of the archives that may lie around a member, innermost first.
func enclosing(name string) (archives []string) {
	for at := strings.LastIndex(name, "!"); at >= 0; at = strings.LastIndex(name[:at], "!") {
		archives = append(archives, name[:at])
	}
	return archives
}

// names reports whether a row names this very file.
func (s *selection) names(name string) bool {
	_, ok := s.rows[name]
	return ok
}

// isSample reports whether a row names this file as a sample, and not as an archive that stands for its members.
func (s *selection) isSample(name string) bool {
	row, ok := s.rows[name]
	return ok && (row.itemised || !s.unwrapper.isWrapper(name))
}

// markItemised marks the rows of archives whose members have rows of their own.
func markItemised(rows []labelRow) {
	archives := map[string]bool{}
	for _, row := range rows {
		for _, path := range spellings(row.path) {
			for _, archive := range enclosing(path) {
				archives[archive] = true
			}
		}
	}
	for i := range rows {
		rows[i].itemised = slices.ContainsFunc(spellings(rows[i].path), func(path string) bool { return archives[path] })
	}
}

// rowOf returns a file's own row, or else that of the nearest archive around it.
func (s *selection) rowOf(name string) (labelRow, bool) {
	if row, ok := s.rows[name]; ok {
		return row, true
	}
	for _, archive := range enclosing(name) {
		if row, ok := s.rows[archive]; ok {
			return row, !s.isSample(archive)
		}
	}
	return labelRow{}, false
}

// passesOver reports whether a file was met only because it lies in an archive with a named member.
func (s *selection) passesOver(name string) bool {
	if s.rows == nil || s.archives[name] {
		return false
	}
	_, labelled := s.rowOf(name)
	return !labelled
}
