package malkin

import (
	"context"

	"golang.org/x/text/encoding"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/train"
)

// TeachOptions adjust teaching. A nil *TeachOptions means that the data is labelled as for [Train].
type TeachOptions struct {
	// Family, if set, is the label of every sample: a family, or "benign". The data may then be any files, folders or archives.
	Family string
	// Forget names families to remove, before the data is added.
	Forget []string
	// Passwords are tried on archives before "infected", "malware" and "virus".
	Passwords []string
	// Labels say how to read label files.
	Labels LabelOptions
	// ZipEncoding is the code page of zip names and passwords, such as charmap.CodePage866. If nil, their bytes are taken as they are.
	ZipEncoding encoding.Encoding
}

// Taught says what [Model.Teach] changed.
type Taught struct {
	// Added counts the new samples, Corrected those whose label changed, and Unchanged the rest.
	Added, Corrected, Unchanged int
	// NewClasses and Forgotten name classes. A family whose every sample was corrected is forgotten too.
	NewClasses, Forgotten []string
}

// Teach writes to the file output a model that also knows some labelled samples, without training.
// A sample that m knows under another label is corrected. m itself does not change; [Open] the new file.
func (m *Model) Teach(ctx context.Context, data []string, output string, o *TeachOptions) (Taught, error) {
	if o == nil {
		o = new(TeachOptions)
	}
	job := train.TeachJob{Model: m.classifier.Model, Data: data, Forget: o.Forget, Output: output}
	job.Load.Labels = dataset.LabelOptions(o.Labels)
	job.Load.Label = o.Family
	job.Load.Intake.Passwords = o.Passwords
	job.Load.Intake.ZipEncoding = o.ZipEncoding
	_, t, err := train.Teach(ctx, job)
	if err != nil {
		return Taught{}, err
	}
	return Taught{Added: t.Added, Corrected: t.Corrected, Unchanged: t.Unchanged, NewClasses: t.NewClasses, Forgotten: t.Forgotten}, nil
}
