package dataset

import (
	"fmt"
	"strings"
)

// Warnings says what in the data or its split will mislead a model or its scores.
// A model's card keeps these, so they name classes and never files.
func (a *Audit) Warnings() (warnings []string) {
	var packed []string
	for _, class := range a.Packed {
		if 4*class.Packed >= class.Samples {
			packed = append(packed, fmt.Sprintf("%s (%d of %d)", class.Name, class.Packed, class.Samples))
		}
	}
	if packed != nil {
		warnings = append(warnings, "many samples look packed in "+ListSome(packed)+": a model sees the packer more than the program, so unpack them if you can")
	}
	if len(a.Conflicts) > 0 {
		var labels []string
		listed := map[string]bool{}
		for _, conflict := range a.Conflicts {
			for _, label := range conflict.Labels {
				if !listed[label] {
					listed[label] = true
					labels = append(labels, label)
				}
			}
		}
		warnings = append(warnings, "copies of one sample have conflicting labels, in "+ListSome(labels)+"; malkin data lists the files")
	}
	if len(a.LateClasses) > 0 {
		warnings = append(warnings, "first seen after the training period: "+ListSome(a.LateClasses)+
			"; the oldest sample of each is trained on, with its copies, so the scores assume that a new family is labelled when it appears")
	}
	if a.Undated > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of %d samples have no date: they are trained on or, where their whole class has none, split at random", a.Undated, a.Samples))
	}
	return warnings
}

// ListSome joins the first few names, and counts the rest.
func ListSome(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
