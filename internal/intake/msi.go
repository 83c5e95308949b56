package intake

import (
	"strings"
)

// msiTableMark starts the name of a stream that holds a table of the installer's database.
const msiTableMark = "\u4840"

// listMSI yields an installer's streams other than its tables: cabinets, custom actions, icons and the like.
func listMSI(a *archive) error {
	return a.eachStream(func(s compoundStream) error {
		isStructure := strings.HasPrefix(s.name, msiTableMark) || s.isProperties()
		if isStructure && !s.holdsFile() {
			return nil
		}
		return a.member(msiName(s.path()), s.size, s.open)
	})
}

// msiName expands a name, in which one code point stands for one or two characters of a 64-letter alphabet.
func msiName(packed string) string {
	const (
		alphabet       = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz._"
		pairs, singles = 0x3800, 0x4800
	)
	var name strings.Builder
	for _, r := range strings.ReplaceAll(packed, msiTableMark, "") {
		switch {
		case r >= pairs && r < singles:
			name.WriteByte(alphabet[(r-pairs)%64])
			name.WriteByte(alphabet[(r-pairs)/64])
		case r >= singles && r < singles+64:
			name.WriteByte(alphabet[r-singles])
		default:
			name.WriteRune(r)
		}
	}
	return name.String()
}
