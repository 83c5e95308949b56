package dataset

import "strings"

// A selection holds the files and archive members that a label file names.
type selection struct {
	rows map[string]labelRow
	// archives holds whatever lies around a named member. It is opened whatever its name ends in.
	archives map[string]bool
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

// rowOf returns a file's own row, or else that of the nearest archive around it.
// A package that was opened only for another member's sake gives its label to none.
func (s *selection) rowOf(name string) (labelRow, bool) {
	if row, ok := s.rows[name]; ok {
		return row, true
	}
	for _, archive := range enclosing(name) {
		if row, ok := s.rows[archive]; ok {
			return row, wrapper.MatchString(archive)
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
