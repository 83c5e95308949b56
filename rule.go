package malkin

import (
	"context"

	"golang.org/x/text/encoding"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/hunt/rule/job"
)

// ErrNoRule is what [WriteRules] returns when no family has a sound rule.
var ErrNoRule = job.ErrNoRule

// RuleOptions adjust [WriteRules]. A nil *RuleOptions means a rule for each family.
type RuleOptions struct {
	// Family picks one family from labelled data, or names loose files and flat folders.
	Family string
	// Clean holds harmless files, folders and archives, which no rule may match.
	Clean []string
	// Passwords are tried on archives before "infected", "malware" and "virus".
	Passwords []string
	// Labels say how to read label files.
	Labels LabelOptions
	// ZipEncoding is the code page of zip names and passwords, such as charmap.CodePage866. If nil, their bytes are taken as they are.
	ZipEncoding encoding.Encoding
}

// RuleHits says how many of some files a rule matches. With no files, nothing was measured.
type RuleHits struct{ Matched, Files int }

// Rule describes a YARA rule that was written.
type Rule struct {
	// Name is the rule's identifier.
	Name, Family string
	// Chosen is the hits on the samples that chose the rule's strings, and HeldOut on the family's other samples.
	Chosen, HeldOut RuleHits
	// Others is the hits on the other families, and Clean on the clean files. The strings were chosen to avoid both.
	Others, Clean RuleHits
}

// SkippedFamily is a family that has no sound rule.
type SkippedFamily struct{ Family, Reason string }

// RuleReport says what [WriteRules] made of each family.
type RuleReport struct {
	Rules   []Rule
	Skipped []SkippedFamily
}

// WriteRules writes to the file output a YARA rule for each family of the data, which is labelled as for [Train].
// If no family has a sound rule it writes nothing, and returns the reasons with [ErrNoRule].
func WriteRules(ctx context.Context, data []string, output string, o *RuleOptions) (RuleReport, error) {
	if o == nil {
		o = new(RuleOptions)
	}
	j := job.Job{Data: data, Family: o.Family, Clean: o.Clean, Output: output}
	j.Load.Labels = dataset.LabelOptions(o.Labels)
	j.Load.Intake.Passwords = o.Passwords
	j.Load.Intake.ZipEncoding = o.ZipEncoding
	made, err := job.Run(ctx, j)
	var report RuleReport
	for _, r := range made.Rules {
		report.Rules = append(report.Rules, Rule{
			Name: r.Name, Family: r.Family,
			Chosen: RuleHits(r.Chosen), HeldOut: RuleHits(r.HeldOut),
			Others: RuleHits(r.Others), Clean: RuleHits(r.Clean),
		})
	}
	for _, skipped := range made.Skipped {
		report.Skipped = append(report.Skipped, SkippedFamily(skipped))
	}
	return report, err
}
