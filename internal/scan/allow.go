package scan

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/malkin-project/malkin/internal/table"
)

var (
	// taggedHash matches a line of sha256sum --tag or openssl dgst, whose name may hold anything.
	taggedHash = regexp.MustCompile(`^\s*\\?sha2?-?256 ?\(.*?\) ?= ([0-9a-f]{64})\s*(#.*)?$`)
	// commentSign matches a quoted cell, or else the # that starts a comment.
	commentSign = regexp.MustCompile(`"[^"#][^"]*"|^"?#|[\s,;]"?#`)
	anySHA256   = regexp.MustCompile(`\b[0-9a-f]{64}\b`)
	otherHash   = regexp.MustCompile(`\b[0-9a-f]{32,}\b`)
)

// AllowList is a set of SHA-256 hashes, in lower case.
type AllowList map[string]bool

// NewAllowList checks and collects hashes.
func NewAllowList(hashes []string) (AllowList, error) {
	allowed := AllowList{}
	for _, hash := range hashes {
		lower := strings.ToLower(strings.TrimSpace(hash))
		if len(lower) != 64 || !anySHA256.MatchString(lower) {
			return nil, fmt.Errorf("the allow-list holds %q, which is not a SHA-256 in hex", hash)
		}
		allowed[lower] = true
	}
	return allowed, nil
}

// withoutComment cuts a line's comment off. A # inside a word or a quoted or bracketed name, as in "SHA256 (C#tool) = ...", starts none.
func withoutComment(line string) string {
	if tagged := taggedHash.FindStringSubmatch(line); tagged != nil {
		return tagged[1]
	}
	for _, at := range commentSign.FindAllStringIndex(line, -1) {
		if line[at[1]-1] == '#' {
			return line[:at[0]]
		}
	}
	return line
}

// LoadAllowList reads the first SHA-256 of each line: a plain list, sha256sum's output or a table. Comments start with #.
func LoadAllowList(path string) (AllowList, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	allowed := AllowList{}
	lines := bufio.NewScanner(table.Text(f))
	for n := 1; lines.Scan(); n++ {
		for line := range strings.SplitSeq(strings.ToLower(lines.Text()), "\r") {
			line = withoutComment(line)
			if hash := anySHA256.FindString(line); hash != "" {
				allowed[hash] = true
			} else if otherHash.MatchString(line) {
				return nil, fmt.Errorf("%s: line %d holds a hash that is not a SHA-256", path, n)
			}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	} else if len(allowed) == 0 {
		return nil, fmt.Errorf("%s holds no SHA-256 hashes", path)
	}
	return allowed, nil
}
