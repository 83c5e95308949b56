package intake

import (
	"io"
	"strconv"

	"github.com/malkin-project/malkin/internal/intake/outlook"
)

func listTNEF(a *archive) error {
	var properties []mapiProperty
	end, fault := outlook.ReadTNEF(a.data, func(p outlook.Property) error {
		property := mapiProperty{id: p.ID, kind: p.Type, size: p.Data.Size()}
		property.open = func() (io.Reader, error) { return from(p.Data, 0), nil }
		if p.Attachment > 0 {
			property.owners = []string{strconv.Itoa(p.Attachment)}
		}
		properties = append(properties, property)
		return a.expectParts(len(properties))
	})
	a.claim(0, end)
	if err := a.listMAPI(properties); err != nil {
		return err
	}
	return fault
}
