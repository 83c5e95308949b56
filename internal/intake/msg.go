package intake

import (
	"path"
	"strconv"
	"strings"

	"github.com/malkin-project/malkin/internal/intake/outlook"
)

// listMSG lists Outlook's .msg file: a compound file with a stream for each property, and a storage for each attachment.
// An attached message is a storage within its attachment.
func listMSG(a *archive) error {
	var properties []mapiProperty
	used := int64(msgSlack)
	err := a.eachStream(func(s compoundStream) error {
		const entryAndPadding = 256
		used += s.size + s.size/32 + entryAndPadding
		if len(s.storages) > 2*a.Limits.Depth {
			return tooLarge("it holds messages more than %d deep; raise --max-depth", a.Limits.Depth)
		}
		if list := officeLister(s); list != nil && !strings.HasPrefix(s.name, "__") {
			return list(a, s) // an OLE object in the text
		}
		if p, ok := msgProperty(s); ok {
			properties = append(properties, p)
		}
		return nil
	})
	// A message's own bytes need a verdict only if its streams leave many of them unexplained.
	a.file.Package = a.data.Size() > used
	if listErr := a.listMAPI(properties); listErr != nil {
		return listErr
	}
	return err
}

// msgSlack is room for a compound file's header, and for the unused ends of its tables.
const msgSlack = 8 << 10

// msgProperty returns what a stream holds, unless that is only the file's own structure.
func msgProperty(s compoundStream) (p mapiProperty, ok bool) {
	p = mapiProperty{kind: outlook.Binary, size: s.size, open: s.open}
	for i, storage := range s.storages {
		if strings.HasPrefix(strings.ToLower(storage), "__attach") {
			p.owners = append(p.owners, path.Join(s.storages[:i+1]...))
		}
	}
	name := strings.ToLower(s.name)
	if name == "__properties_version1.0" || len(s.storages) > 0 && strings.EqualFold(s.storages[0], "__nameid_version1.0") {
		return p, s.holdsFile() // tables of numbers and of the properties' names
	}
	digits, isProperty := strings.CutPrefix(name, "__substg1.0_")
	tag, err := strconv.ParseUint(digits[:min(len(digits), 8)], 16, 32)
	if !isProperty || err != nil {
		p.id = outlook.AttachData // a stream of an embedded OLE object
		return p, s.size >= longField
	}
	p.id, p.kind = uint16(tag>>16), uint16(tag)&^outlook.Multiple
	return p, true
}
