package pe

import (
	_ "embed"
	"strconv"
	"strings"
	"sync"
)

// Each table has a line for each DLL: "dll ordinal=name ...".
var (
	//go:embed ordinals.txt
	currentTable string
	// The import hash is fixed to the names that its first implementation knew, mistakes included.
	// This table holds those that differ from today's.
	//
	//go:embed imphash_ordinals.txt
	imphashTable string

	currentNames = sync.OnceValue(func() map[ordinalKey]string { return parseOrdinals(currentTable) })
	imphashNames = sync.OnceValue(func() map[ordinalKey]string { return parseOrdinals(imphashTable) })
)

type ordinalKey struct{ library, ordinal string }

func parseOrdinals(table string) map[ordinalKey]string {
	names := map[ordinalKey]string{}
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		for _, entry := range fields[1:] {
			ordinal, name, _ := strings.Cut(entry, "=")
			names[ordinalKey{fields[0], ordinal}] = name
		}
	}
	return names
}

// ordinalNames returns the name of a function that is imported by ordinal, and the name that the import hash gives it.
func ordinalNames(library string, ordinal uint16) (name, hashedName string) {
	key := ordinalKey{strings.ToLower(library), strconv.Itoa(int(ordinal))}
	name, ok := currentNames()[key]
	if !ok {
		name = "ord" + key.ordinal
	}
	hashedName, ok = imphashNames()[key]
	if !ok {
		hashedName = name
	}
	return name, hashedName
}
