package rule

import (
	"strings"

	"github.com/malkin-project/malkin/internal/facts"
)

const (
	maxExports = 10_000
	// maxEntries is the most entry points that a program is taken to have. More are a library's functions.
	maxEntries = 4
	// prefixLength is how much of their names the functions of one library are taken to share.
	prefixLength = 4
)

// entryPoints returns the exports by which a DLL is started. A linked library may export its
// functions too, but under one prefix. So these names are the program's own, where any other string may be a library's.
func entryPoints(report *facts.Report) (names []string) {
	if report.PE == nil || report.Wrapper {
		return nil
	}
	byPrefix := map[string][]string{}
	for _, name := range report.PE.Exports(maxExports) {
		prefix := strings.ToLower(name[:min(len(name), prefixLength)])
		byPrefix[prefix] = append(byPrefix[prefix], name)
	}
	for _, alike := range byPrefix {
		name := alike[0]
		if len(alike) == 1 && len(name) >= minText && len(name) <= maxText {
			names = append(names, name)
		}
	}
	if len(names) > maxEntries {
		return nil
	}
	return names
}

// isCommon reports whether a name has no word that is uncommon in harmless programs.
func isCommon(name string) bool {
	for range uncommonWords(name) {
		return false
	}
	return true
}
