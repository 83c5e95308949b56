package pe

import (
	"bytes"
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Limits on what is read of an import table; pefile's are the same.
const (
	maxImports = 8192
	maxName    = 512
)

// Library is the functions imported from one DLL.
type Library struct {
	Name      string
	Delayed   bool
	Functions []Function
}

// Function is one imported function.
type Function struct {
	// Name is "ord" and a number for an ordinal whose name is not known.
	Name string
	// Offset is where in the file its name, or else its table entry, stands.
	Offset int64

	// hashedName stands in for Name in the import hash.
	hashedName string
}

// Imports reads the import table, and then the delayed one.
func (f *File) Imports() (libraries []Library) {
	left := maxImports
	for _, table := range []struct {
		directory, size, name int
		thunks                [2]int // the lookup table, and the address table that stands in for it
	}{{dirImport, 20, 12, [2]int{0, 16}}, {dirDelayImport, 32, 4, [2]int{16, 12}}} {
		delayed := table.directory == dirDelayImport
		at, ok := f.Offset(f.Directories[table.directory].Address)
		if f.Directories[table.directory].Address == 0 {
			continue
		} else if !ok {
			f.Damage = append(f.Damage, "its import table lies outside the file")
			continue
		}
		for ; left > 0; at += int64(table.size) {
			left--
			d := f.read(at, table.size)
			if bytes.Count(d, []byte{0}) == len(d) {
				break
			}
			var base uint32
			if delayed && le.Uint32(d)&1 == 0 && !f.Wide { // Visual C++ 6 wrote absolute addresses here
				base = uint32(f.ImageBase)
			}
			name, _ := f.text(le.Uint32(d[table.name:])-base, 0)
			library := Library{Name: name, Delayed: delayed}
			for _, field := range table.thunks {
				if address := le.Uint32(d[field:]); address != 0 && library.Functions == nil {
					library.Functions = f.functions(name, address-base, base, &left)
				}
			}
			if name != "" && library.Functions != nil {
				libraries = append(libraries, library)
			}
		}
	}
	if left <= 0 {
		f.Damage = append(f.Damage, fmt.Sprintf("it claims more than %d imports, and the rest were not read", maxImports))
	}
	return libraries
}

func (f *File) functions(library string, address, base uint32, left *int) (functions []Function) {
	width := 4
	if f.Wide {
		width = 8
	}
	for at, ok := f.Offset(address); ok && *left > 0; at += int64(width) {
		thunk := f.readNumber(at, width)
		if thunk == 0 {
			break
		}
		*left--
		if thunk>>(8*width-1) != 0 {
			name, hashedName := ordinalNames(library, uint16(thunk))
			functions = append(functions, Function{name, at, hashedName})
		} else if name, offset := f.text(uint32(thunk)-base, 2); name != "" {
			functions = append(functions, Function{name, offset, name})
		}
	}
	return functions
}

// text reads a name that stands skip bytes after an address. One that is not printable ASCII reads as empty.
func (f *File) text(address uint32, skip int64) (name string, offset int64) {
	at, ok := f.Offset(address)
	raw := f.readString(at + skip)
	if !ok || bytes.ContainsFunc(raw, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", 0
	}
	return string(raw), at + skip
}

// Imphash is Mandiant's import hash, as YARA and VirusTotal work it out. It is empty without imports.
func Imphash(libraries []Library) string {
	var names []string
	for _, library := range libraries {
		stem := strings.ToLower(library.Name)
		if ext := path.Ext(stem); slices.Contains([]string{".dll", ".ocx", ".sys"}, ext) {
			stem = strings.TrimSuffix(stem, ext)
		}
		for _, function := range library.Functions {
			if !library.Delayed {
				names = append(names, stem+"."+strings.ToLower(function.hashedName))
			}
		}
	}
	if names == nil {
		return ""
	}
	sum := md5.Sum([]byte(strings.Join(names, ",")))
	return hex.EncodeToString(sum[:])
}
