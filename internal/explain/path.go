package explain

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/scan"
)

// Path explains the one sample that a path names: a file, a member such as
// "in.zip!a.exe", the only member of an archive or, with views, a rendered sample.
func Path(ctx context.Context, c *model.Classifier, path string, views bool, walk intake.Options, o Options) (e *Explanation, err error) {
	input := path
	for _, err := os.Stat(input); err != nil && strings.Contains(input, "!"); _, err = os.Stat(input) {
		input = input[:strings.LastIndex(input, "!")]
	}
	var first string
	only := func(name string, explain func() (*Explanation, error)) (err error) {
		if input != path && name != path && !strings.HasPrefix(name, path+"!") {
			return nil
		} else if first != "" {
			return fmt.Errorf("%s holds more than one sample; name one, such as '%s'", path, first)
		}
		first = name
		e, err = explain()
		return err
	}
	if views {
		err = scan.Gather(ctx, c.Model, []string{input}, walk, func(sample *scan.Rendered) error {
			return only(sample.Path, func() (*Explanation, error) { return Views(c, sample, o) })
		})
	} else {
		err = intake.Paths([]string{input}, walk)(ctx, func(f *intake.File) error {
			defer f.Close()
			if f.Container != "" && first != "" {
				return nil
			}
			return only(f.Name, func() (*Explanation, error) { return File(ctx, c, f, o) })
		})
	}
	if err == nil && e == nil {
		err = fmt.Errorf("%s: no such file or member", path)
	}
	return e, err
}
