package present

import (
	"fmt"

	"github.com/malkin-project/malkin/internal/hunt/rule"
)

// Rules shows what each YARA rule matches, and why a family has none.
func Rules(report rule.Report) (d Document) {
	measured := func(h rule.Hits, otherwise string) string {
		if h.Files == 0 {
			return otherwise
		}
		return h.String()
	}
	t := d.table("Files that each rule matches", "family", "condition", "chosen from", "held out", "other families", "clean")
	for _, r := range report.Rules {
		kind := "strings"
		if r.Patterns[len(r.Patterns)-1].Encoding == rule.Hex {
			kind = "byte runs"
		}
		condition := fmt.Sprintf("%d of %d %s", r.Needed, r.Strings, kind)
		if r.Entries > 0 {
			condition += fmt.Sprintf(", or %d with its entry point", r.NeededWithEntry)
		}
		t.row(r.Family, condition, r.Chosen, measured(r.HeldOut, "too few samples"), measured(r.Others, "none given"), measured(r.Clean, "none given"))
	}
	t = d.table("No sound rule")
	for _, skipped := range report.Skipped {
		t.row(skipped.Family, skipped.Reason)
	}
	if len(report.Rules) > 0 && report.Rules[0].Clean.Files == 0 {
		d.lines("", "No clean files were given, so a rule may rest on a library that harmless programs use too. Add some with --clean.")
	}
	return d
}
