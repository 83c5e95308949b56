package cli

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/malkin-project/malkin/internal/dataset"
	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/engine"
	"github.com/malkin-project/malkin/internal/intake"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/present"
	"github.com/malkin-project/malkin/internal/train"
	"github.com/malkin-project/malkin/internal/view"
	"github.com/malkin-project/malkin/starter"
)

// A value is a flag that is parsed by a function.
type value struct {
	text, kind string
	parse      func(string) error
}

func (v *value) String() string        { return v.text }
func (v *value) Type() string          { return v.kind }
func (v *value) Set(text string) error { v.text = text; return v.parse(text) }

// choiceFlag adds a flag that takes one of a few words. Its default is what it holds.
func choiceFlag[T ~string](c *cobra.Command, to *T, name, usage string, choices ...string) {
	c.Flags().Var(&value{string(*to), strings.Join(choices, "|"), func(text string) error {
		*to = T(strings.ToLower(text))
		if !slices.Contains(choices, string(*to)) {
			return fmt.Errorf("it must be one of %s", strings.Join(choices, ", "))
		}
		return nil
	}}, name, usage)
	suggest(c, name, choices)
}

// suggest offers words for a flag to the shell's completion.
func suggest(c *cobra.Command, name string, choices []string) {
	_ = c.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // the flag was just added
}

func sizeFlag(c *cobra.Command, to *int64, name, usage string) {
	c.Flags().Var(&value{strings.ReplaceAll(humanize.IBytes(uint64(*to)), " ", ""), "size", func(text string) error {
		n, err := humanize.ParseBytes(text)
		if err != nil || n == 0 || n > math.MaxInt64/16 {
			return fmt.Errorf("it must be a size such as 500MB or 4GiB")
		}
		*to = int64(n)
		return nil
	}}, name, usage)
}

// numbersFlag adds a flag that takes numbers with commas between them. The help shows its default as it would be typed.
func numbersFlag(c *cobra.Command, to *[]float64, name string, defaults []float64, usage string) {
	c.Flags().Float64SliceVar(to, name, defaults, usage)
	typed := make([]string, len(defaults))
	for i, number := range defaults {
		typed[i] = fmt.Sprint(number)
	}
	c.Flags().Lookup(name).DefValue = strings.Join(typed, ",")
}

func widthFlag(c *cobra.Command, to *view.RowWidth, usage string) {
	c.Flags().Var(&value{"", "N|nataraj", func(text string) error { return to.UnmarshalText([]byte(text)) }}, "row-width", usage)
}

func deviceFlag(c *cobra.Command, to *engine.Device) {
	*to = engine.Auto
	choiceFlag(c, to, "device", "where the networks run", "auto", "cpu", "gpu")
}

// encodingFlag adds a flag that takes the IANA name of a character set.
func encodingFlag(c *cobra.Command, to *encoding.Encoding, name, usage string) {
	c.Flags().Var(&value{"", "name", func(text string) error {
		named, err := ianaindex.IANA.Encoding(text)
		if err != nil || named == nil {
			return fmt.Errorf("no code page of that name is known; give its IANA name, such as cp437, cp866, windows-1251, gbk or shift_jis")
		}
		*to = named
		return nil
	}}, name, usage)
}

// intakeFlags adds the flags for passwords and limits.
func intakeFlags(c *cobra.Command, o *intake.Options) {
	o.Limits = intake.DefaultLimits
	c.Flags().StringArrayVar(&o.Passwords, "password", nil, "a `password` to try on archives, before "+strings.Join(intake.CustomaryPasswords, ", ")+" (repeatable)")
	encodingFlag(c, &o.ZipEncoding, "zip-encoding", "the code page of zip names and passwords, such as cp866, gbk or shift_jis")
	sizeFlag(c, &o.Limits.FileSize, "max-size", "the largest file or archive member")
	sizeFlag(c, &o.Limits.Expanded, "max-expanded", "what an archive may expand to, beyond ten times its size")
	c.Flags().IntVar(&o.Limits.Depth, "max-depth", o.Limits.Depth, "how many archives deep to look")
	c.Flags().IntVar(&o.Limits.Members, "max-members", o.Limits.Members, "the most members of one archive, nested ones included")
	c.Flags().DurationVar(&o.Limits.Time, "timeout", o.Limits.Time, "the longest time for one file or member")
	c.PreRunE = func(*cobra.Command, []string) error {
		if o.Limits.Depth < 1 || o.Limits.Members < 1 || o.Limits.Time <= 0 {
			return fmt.Errorf("--max-depth, --max-members and --timeout must be above 0")
		}
		return nil
	}
}

// modelFlags picks a model and a device.
type modelFlags struct {
	path       string
	device     engine.Device
	types      string
	strictness float64
}

func (f *modelFlags) add(c *cobra.Command) {
	c.Flags().StringVarP(&f.path, "model", "m", "", "the model `file` (default: the built-in starter model)")
	c.Flags().StringVar(&f.types, "threat-types", "", "a CSV `file` of family and type, to show beside verdicts")
	c.Flags().Float64Var(&f.strictness, "strictness", 1, "above 1, say unknown more often; below 1, name more files")
	deviceFlag(c, &f.device)
}

// loadModel reads a model file or, for "" and for "starter" where no such file exists, the built-in model.
func loadModel(path string) (*model.Model, error) {
	if isStarter(path) {
		return starter.Load()
	}
	return model.Load(path)
}

func isStarter(path string) bool {
	_, err := os.Stat(path)
	return path == "" || path == starter.Name && err != nil
}

func (f *modelFlags) open() (*model.Classifier, error) {
	m, err := loadModel(f.path)
	if err != nil {
		return nil, err
	}
	if f.types != "" {
		threats, err := model.LoadThreats(f.types)
		if err != nil {
			return nil, err
		}
		threats.Apply(m.Classes)
	}
	classifier, err := m.Open(f.device)
	if err != nil {
		return nil, err
	}
	return classifier.WithStrictness(f.strictness)
}

// dataFlags says how to read data sets.
type dataFlags struct {
	dataset.Options
	classes string
}

func (f *dataFlags) add(c *cobra.Command) {
	choiceFlag(c, &f.Input, "input", "what the data's files are (default: seen from their content)", "files", "views")
	widthFlag(c, &f.Width, "how to render raw files (default 256), or how views were rendered")
	f.classes = "merge"
	choiceFlag(c, &f.classes, "classes", "what to do with classes of one name in several sets", "merge", "apart")
	labelFlags(c, &f.Labels)
	intakeFlags(c, &f.Intake)
}

// labelFlags adds the flags that say how to read label files.
func labelFlags(c *cobra.Command, o *dataset.LabelOptions) {
	f := c.Flags()
	f.StringVar(&o.FileColumn, "file-column", "", "the `column` of a label file that holds paths or hashes")
	f.StringVar(&o.LabelColumn, "label-column", "", "the `column` of a label file that holds families")
	f.StringVar(&o.DateColumn, "date-column", "", "the `column` of a label file that holds dates, or none")
	f.StringVar(&o.SplitColumn, "split-column", "", "the `column` of a label file that says train, val or test, or none")
	f.StringVar(&o.Sheet, "sheet", "", "the `name` of the sheet that holds the labels, in a workbook")
	f.BoolVar(&o.KeepVendorNames, "keep-vendor-names", false, "do not reduce a label such as Trojan:Win32/Alpha.A to its family")
	f.StringVar(&o.Aliases, "aliases", "", "a CSV `file` of alias and family, to merge classes")
}

func (f *dataFlags) options(a *app) dataset.Options {
	o := f.Options
	o.Apart = f.classes == "apart"
	o.Progress = a.reporter()
	return o
}

func (f *dataFlags) load(c *cobra.Command, a *app, paths []string) (*dataset.Set, error) {
	defer a.endBar()
	return dataset.Load(c.Context(), paths, f.options(a))
}

func splitFlags(c *cobra.Command, s *dataset.Splitter) {
	c.Flags().Var(&value{dataset.DefaultShares.String(), "A/B/C|time", s.Parse}, "split",
		"the shares of the training, validation and test parts; time, or time:A/B/C, tests on the newest samples")
	c.Flags().Int64Var(&s.Seed, "seed", train.DefaultSeed, "the seed of the split, the starting weights and the augmentation")
	c.Flags().BoolVar(&s.Ungrouped, "ungrouped", false, "split as the papers do, with copies on both sides (leaky)")
}

// reportFormat is the --format of a command that prints one report.
type reportFormat string

func (f *reportFormat) add(c *cobra.Command) {
	*f = "text"
	choiceFlag(c, f, "format", "the output format", "text", "json")
}

func (a *app) report(format reportFormat, data any, document present.Document) error {
	a.endBar()
	if format == "json" {
		return present.JSON(a.stdout, data)
	}
	return document.Text(a.stdout)
}

// writePage writes the page of a --report flag, if it was given.
func (a *app) writePage(path string, page present.Page) error {
	if path == "" {
		return nil
	} else if err := durable.Write(path, page.Write); err != nil {
		return err
	}
	a.notef("wrote %s", path)
	return nil
}
