package model

import (
	"slices"

	"github.com/malkin-project/malkin/internal/filekind"
)

// AddKind records that the class was trained on a kind of file.
func (c *Class) AddKind(kind filekind.Kind) {
	if at, found := slices.BinarySearch(c.Kinds, kind); !found && kind != "" {
		c.Kinds = slices.Insert(slices.Clone(c.Kinds), at, kind)
	}
}

// covers reports whether a class's verdict can hold for a kind of file.
func (m *Model) covers(class int, kind filekind.Kind) bool {
	c := m.Classes[class]
	switch {
	case kind == "" || slices.Contains(c.Kinds, kind):
		return true
	case c.Role == Benign && c.Kinds == nil:
		// What it saw was not recorded. Such models were made for programs.
		return kind.IsProgram() || kind == filekind.Data
	case c.Role == Benign:
		return false
	case kind == filekind.Data:
		return true // it may be a known kind behind a prefix
	}
	return slices.ContainsFunc(m.Classes, func(other Class) bool {
		return other.Kinds == nil || slices.Contains(other.Kinds, kind)
	})
}
