// Standins makes harmless stand-in families for the demo, out of programs on this machine.
//
// A family is one program. Each variant has about a fifth of it overwritten
// with pieces of other programs, and a few more added, so none can run.
package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

const (
	families = 5
	seen     = 40 // variants of each to train on
	unseen   = 2
	taught   = 3 // variants of one more family, which is not trained on
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: standins DIR")
	}
	names, programs := find()
	if len(programs) < 4*families {
		log.Fatalf("found only %d programs of a handy size in /usr/bin", len(programs))
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for family := range families + 1 {
		pick := family * len(programs) / (families + 1)
		for _, path := range paths(names[pick], family == families) {
			if err := write(filepath.Join(os.Args[1], path), variant(programs[pick], programs, rng)); err != nil {
				log.Fatal(err)
			}
		}
	}
}

// paths says where a family's variants go.
func paths(name string, isNovel bool) (all []string) {
	labelled, count, fresh := "families", seen, "new"
	if isNovel {
		labelled, count, fresh = "novel", taught, "novel-new"
	}
	for i := range count {
		all = append(all, filepath.Join(labelled, "like-"+name, fmt.Sprint(i, ".bin")))
	}
	for i := range unseen {
		all = append(all, filepath.Join(fresh, fmt.Sprint(name, "-", count+i, ".bin")))
	}
	return all
}

func find() (names []string, programs [][]byte) {
	paths, _ := filepath.Glob("/usr/bin/[a-z]*") // the pattern is valid
	for _, path := range paths {
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() < 40<<10 || info.Size() > 300<<10 {
			continue
		}
		if data, err := os.ReadFile(path); err == nil && data[0] != '#' {
			names, programs = append(names, filepath.Base(path)), append(programs, data)
		}
	}
	return names, programs
}

func variant(program []byte, others [][]byte, rng *rand.Rand) []byte {
	const piece, spared = 1024, 4096 // the headers at either end stay, so that the sections can be shown
	borrow := func() []byte {
		other := others[rng.IntN(len(others))]
		return other[rng.IntN(len(other)-piece):][:piece]
	}
	data := slices.Clone(program)
	for range len(data) / piece / 5 {
		copy(data[spared+rng.IntN(len(data)-2*spared-piece):], borrow())
	}
	for range rng.IntN(8) {
		data = append(data, borrow()...)
	}
	return data
}

func write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}
