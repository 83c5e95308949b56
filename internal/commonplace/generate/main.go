// Generate writes the table of package commonplace from the files that corpus.sh collects.
//
//	generate CORPUS OUT
package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/FastFilter/xorfilter"

	"github.com/malkin-project/malkin/internal/commonplace"
	"github.com/malkin-project/malkin/internal/tokens"
)

// A token is common if this many packages hold it.
var minPackages = [tokens.Kinds]int{tokens.Grams: 5, tokens.Words: 3}

// roles says, for each folder of the corpus and each kind, how many files of one package
// make a token common by themselves. Zero means that other packages must hold it too.
var roles = map[string][tokens.Kinds]int{
	"program":   {},
	"words":     {tokens.Words: 1},
	"exports":   {tokens.Words: 1},
	"whole":     {tokens.Grams: 1, tokens.Words: 1},
	"recurring": {tokens.Grams: 3, tokens.Words: 3},
}

// Only the first bytes of a file give grams. A large file holds many grams by chance.
const gramBytes = 4 << 20

// hashes holds a list for each kind of token.
type hashes [tokens.Kinds][]uint32

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: generate CORPUS OUT")
	}
	common, err := readCorpus(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for kind := range tokens.Kind(tokens.Kinds) {
		path := filepath.Join(os.Args[2], kind.String()+".bin")
		if err := writeFilter(path, common[kind]); err != nil {
			log.Fatal(err)
		}
		log.Printf("%s: %d %s", path, len(common[kind]), kind)
	}
}

// readCorpus returns the common tokens of the files CORPUS/ROLE/PACKAGE/*.
func readCorpus(corpus string) (hashes, error) {
	var common, votes hashes
	for role, minFiles := range roles {
		packages, err := os.ReadDir(filepath.Join(corpus, role))
		if err != nil {
			return hashes{}, err
		}
		for _, entry := range packages {
			held, err := readPackage(filepath.Join(corpus, role, entry.Name()))
			if err != nil {
				return hashes{}, err
			}
			for kind := range held {
				votes[kind] = append(votes[kind], repeated(held[kind], 1)...)
				if minFiles[kind] > 0 {
					common[kind] = append(common[kind], repeated(held[kind], minFiles[kind])...)
				}
			}
		}
	}
	for kind := range common {
		voted := repeated(votes[kind], minPackages[kind])
		common[kind] = repeated(append(common[kind], voted...), 1)
	}
	return common, nil
}

// readPackage returns each token once for each of a folder's files that holds it.
func readPackage(dir string) (hashes, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return hashes{}, err
	}
	var held hashes
	for _, file := range files {
		found, err := readFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return hashes{}, err
		}
		for kind := range held {
			held[kind] = append(held[kind], repeated(found[kind], 1)...)
		}
	}
	return held, nil
}

func readFile(path string) (hashes, error) {
	file, err := os.Open(path)
	if err != nil {
		return hashes{}, err
	}
	covered := func(kind tokens.Kind, hash uint32) bool {
		return kind == tokens.Words || hash <= commonplace.GramLimit
	}
	var found hashes
	err = tokens.Locate(file, covered, func(o tokens.Occurrence) {
		if o.Kind == tokens.Words || o.Offset < gramBytes {
			found[o.Kind] = append(found[o.Kind], o.Hash)
		}
	})
	return found, errors.Join(err, file.Close())
}

// repeated sorts a list, and returns the distinct values that occur in it at least n times.
func repeated(list []uint32, n int) []uint32 {
	slices.Sort(list)
	var result []uint32
	count := 0
	for i, value := range list {
		if i > 0 && value != list[i-1] {
			count = 0
		}
		count++
		if count == n {
			result = append(result, value)
		}
	}
	return result
}

func writeFilter(path string, list []uint32) error {
	keys := make([]uint64, len(list))
	for i, hash := range list {
		keys[i] = uint64(hash)
	}
	filter, err := xorfilter.PopulateBinaryFuse8(keys)
	if err != nil {
		return fmt.Errorf("building %s: %w", path, err)
	}
	var data bytes.Buffer
	if err := filter.Save(&data); err != nil {
		return err
	}
	return os.WriteFile(path, data.Bytes(), 0o644)
}
