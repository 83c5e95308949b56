package main

import (
	"hash/crc32"
	"slices"
	"testing"

	"github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/tokens"
)

func TestEachRoleCountsInItsOwnWay(t *testing.T) {
	corpus := t.TempDir()
	for path, text := range map[string]string{
		"program/a/1":   "threePackages twoPackages onePackage",
		"program/a/2":   "twoPackages onePackage",
		"program/a/3":   "onePackage",
		"program/b/1":   "threePackages twoPackages",
		"program/c/1":   "threePackages",
		"words/d/1":     "inWords",
		"exports/e/1":   "inExports",
		"whole/f/1":     "inWhole",
		"recurring/g/1": "threeFiles twoFiles twoFiles",
		"recurring/g/2": "threeFiles twoFiles",
		"recurring/g/3": "threeFiles",
		"packable/h/1":  "twoPackages",
	} {
		testkit.Write([]byte(text), corpus, path)
	}
	var want []uint32
	for _, word := range []string{"threePackages", "inWords", "inExports", "inWhole", "threeFiles"} {
		want = append(want, crc32.ChecksumIEEE([]byte(word)))
	}
	slices.Sort(want)

	got := testkit.Must(readCorpus(corpus))[tokens.Words]
	if !slices.Equal(got, want) {
		t.Errorf("the common words are %x, want %x", got, want)
	}
}
