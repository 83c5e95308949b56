package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/table"
)

// aliases maps a label in lower case to the family that it stands for.
type aliases map[string]string

// loadAliases reads a table of alias and family. An alias of an alias leads to the last family.
func loadAliases(path string) (aliases, error) {
	if path == "" {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	isPair := func(first []string) bool { return len(first) == 2 && first[0] != "" && first[1] != "" }
	t, err := table.Open(f, isPair,
		table.Column{Names: []string{"alias", "aliases", "synonym", "from", "old", "name", "label"}},
		table.Column{Names: []string{"family", "canonical", "to", "new", "class"}})
	all := aliases{}
	if err == nil {
		err = t.Each(func(row table.Row) error { return all.add(table.Label(row.Values[0]), table.Label(row.Values[1])) })
	}
	if err == nil {
		err = all.followChains()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, nil
}

func (a aliases) add(alias, family string) error {
	if alias == "" || family == "" {
		return errors.New("it needs both an alias and a family")
	}
	if err := cmp.Or(checkLabel(alias), checkLabel(family)); err != nil {
		return err
	}
	key := strings.ToLower(alias)
	if other, ok := a[key]; ok && !strings.EqualFold(other, family) {
		return fmt.Errorf("%q stands for %q here, but for %q above; the alias comes first, and then its family", alias, family, other)
	}
	a[key] = family
	return nil
}

func (a aliases) followChains() error {
	if len(a) == 0 {
		return errNoRows
	}
	for _, alias := range slices.Sorted(maps.Keys(a)) {
		chain := []string{alias}
		family := a[alias]
		for key := strings.ToLower(family); a[key] != "" && a[key] != family; key = strings.ToLower(family) {
			if len(chain) > len(a) {
				return fmt.Errorf("the aliases of %q lead in a circle", alias)
			}
			chain = append(chain, key)
			family = a[key]
		}
		for _, link := range chain {
			a[link] = family
		}
	}
	return nil
}

// Merge is a label that was read as another class: a vendor's name, or an alias.
type Merge struct {
	Label   string `json:"label"`
	Class   string `json:"class"`
	Samples int    `json:"samples"`
}

// apply gives a sample the family of its label, as that was written or else as it was reduced.
func (a aliases) apply(x *Sample) {
	x.written = cmp.Or(x.written, x.label)
	x.label = cmp.Or(a[strings.ToLower(x.written)], a[strings.ToLower(x.label)], x.label)
}

// merges lists the labels that differ from their class by more than letter case and the name of a set.
func (s *Set) merges() []Merge {
	counts := map[Merge]int{}
	for _, x := range s.Samples {
		own := strings.TrimPrefix(x.label, s.Sources[x.Source].Name+"/")
		if x.written != "" && !strings.EqualFold(x.written, x.label) && !strings.EqualFold(x.written, own) {
			counts[Merge{Label: x.written, Class: s.Classes[x.Class]}]++
		}
	}
	merges := []Merge{}
	for merge, n := range counts {
		merge.Samples = n
		merges = append(merges, merge)
	}
	slices.SortFunc(merges, func(a, b Merge) int { return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Label, b.Label)) })
	return merges
}
