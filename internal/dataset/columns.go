package dataset

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/malkin-project/malkin/internal/table"
)

// LabelOptions say how to read label files. A column is given by its name or, in a file without a header, by its number.
type LabelOptions struct {
	// FileColumn holds paths or hashes. DateColumn and SplitColumn may be "none".
	FileColumn, LabelColumn, DateColumn, SplitColumn string
	// Sheet is the sheet of a workbook.
	Sheet string
	// KeepVendorNames keeps a name such as Trojan:Win32/Alpha.A whole.
	KeepVendorNames bool
	// Aliases is the path of a table of alias and family.
	Aliases string
}

// The names of columns, as [table.Key] gives them, best first.
var (
	pathNames = []string{"path", "filepath", "file", "filename", "image", "sample", "name", "id"}
	hashNames = []string{
		"sha256", "sha256hash", "sha256sum", "filesha256", "sha", "hash", "filehash", "samplehash",
		"sha1", "sha1hash", "sha1sum", "filesha1", "md5", "md5hash", "md5sum", "filemd5",
	}
	familyNames = []string{"family", "malwarefamily", "familyname", "signature", "avclass", "avclass2", "avclassfamily", "avclasslabel", "label"}
	// A column of these names is taken only where no other gives families.
	fallbackNames = []string{"class", "classname", "labels", "detection", "detectionname", "threatname", "malwarename", "category"}
	verdictNames  = []string{"ismalware", "ismalicious", "malicious", "malware", "verdict"}
	splitNames    = []string{"split", "part", "subset", "set"}
	dateNames     = []string{
		"firstseen", "firstseenutc", "firstseendate", "firstseenat", "datefirstseen", "firstsubmission", "firstsubmissiondate", "firstsubmitted",
		"date", "dateutc", "timestamp", "timestamputc", "datetime", "dateadded", "added", "seen", "submitted", "collected", "appeared",
		"released", "releasedate", "created", "createdat", "time",
	}
	labelColumn = table.Column{Names: slices.Concat([]string{"label"}, familyNames, fallbackNames)}

	// bodmasHeader marks BODMAS's metadata, in which a file with no family is benign.
	bodmasHeader = []string{"sha", "timestamp", "family"}
)

const noColumn = -1

// columns holds the positions of the columns that a label file is read by.
type columns struct {
	path, label, verdict, split, date int
	hashes                            []int
	// rivals are the columns that may hold the labels, until one is chosen.
	rivals        []int
	blankIsBenign bool
}

// cell returns a row's value in a column, which it may lack.
func cell(row table.Row, column int) string {
	if column == noColumn || column >= len(row.Cells) {
		return ""
	}
	return row.Cells[column]
}

// wanted returns the columns that mark a row as the header.
func (o LabelOptions) wanted() []table.Column {
	file := table.Column{Names: slices.Concat(pathNames, hashNames)}
	label := table.Column{Names: slices.Clone(labelColumn.Names)}
	if o.FileColumn != "" {
		file.Names = append(file.Names, table.Key(o.FileColumn))
	}
	if o.LabelColumn != "" {
		label.Names = append(label.Names, table.Key(o.LabelColumn))
	}
	return []table.Column{file, label}
}

// columnsNamed returns every column that has one of the names, best first.
func columnsNamed(t *table.Table, names []string) (found []int) {
	for _, name := range names {
		for i, key := range t.Header {
			if key == name {
				found = append(found, i)
			}
		}
	}
	return found
}

func firstColumn(t *table.Table, names []string) int {
	return append(columnsNamed(t, names), noColumn)[0]
}

// findColumns goes by the header, and by the user's choices.
func findColumns(t *table.Table, o LabelOptions) (columns, error) {
	c := columns{
		path: firstColumn(t, pathNames), hashes: columnsNamed(t, hashNames),
		label: noColumn, verdict: noColumn, rivals: columnsNamed(t, slices.Concat(familyNames, fallbackNames, verdictNames)),
		split: firstColumn(t, splitNames), date: firstColumn(t, dateNames),
		blankIsBenign: slices.Equal(t.Header, bodmasHeader),
	}
	if slices.Contains(t.Header, "sha256hash") && c.path != noColumn && t.Header[c.path] == "filename" {
		c.path = noColumn // MalwareBazaar gives the name that a file was uploaded under
	}
	if t.Bare {
		c.path, c.rivals = 0, []int{1, 2}
	}
	if o.FileColumn != "" {
		c.hashes = nil
	}
	choices := []struct {
		name     string
		to       *int
		optional bool
	}{{o.FileColumn, &c.path, false}, {o.LabelColumn, &c.label, false}, {o.DateColumn, &c.date, true}, {o.SplitColumn, &c.split, true}}
	for _, choice := range choices {
		if choice.name == "" {
			continue
		}
		*choice.to = firstColumn(t, []string{table.Key(choice.name)})
		if n, err := strconv.Atoi(choice.name); err == nil && t.Bare && n >= 1 && n <= len(t.Header) {
			*choice.to = n - 1
		}
		if *choice.to == noColumn && (!choice.optional || choice.name != "none") {
			return c, fmt.Errorf("it has no column %q, only %s", choice.name, strings.Join(t.Titles, ", "))
		}
	}
	if c.label != noColumn && !slices.Contains(c.rivals, c.label) {
		c.rivals = append(c.rivals, c.label)
	}
	return c, nil
}

var (
	benignValue    = regexp.MustCompile(`(?i)^(0(\.0)?|false|no|benign|clean|goodware)$`)
	maliciousValue = regexp.MustCompile(`(?i)^(1(\.0)?|true|yes|malicious|malware)$`)
)

// A profile says what the values of a column are like.
type profile struct {
	hasValue, hasText bool
	// hasFamily is set by a value that says more than benign or malicious.
	hasFamily bool
	// These count, for each other column: the rows in which it differs,
	// and the rows that this column calls benign, in which the other has a family or has none.
	differs, benignWithFamily, benignWithout []int
}

// profiles reads a table's rows, and describes each rival column.
func profiles(t *table.Table, rivals []int) ([]profile, error) {
	const maxRivals = 20
	n := len(rivals)
	if n > maxRivals {
		return nil, fmt.Errorf("it has %d columns that may hold labels, and the limit is %d", n, maxRivals)
	}
	all := make([]profile, n)
	for i := range all {
		all[i] = profile{differs: make([]int, n), benignWithFamily: make([]int, n), benignWithout: make([]int, n)}
	}
	values, benign := make([]string, n), make([]bool, n)
	return all, t.Each(func(row table.Row) error {
		for i, column := range rivals {
			values[i] = table.Label(cell(row, column))
			if namesNoFamily(values[i]) {
				values[i] = ""
			}
			benign[i] = benignValue.MatchString(values[i])
		}
		for i, value := range values {
			p := &all[i]
			p.hasValue = p.hasValue || value != ""
			p.hasText = p.hasText || strings.Trim(value, "0123456789.") != ""
			p.hasFamily = p.hasFamily || value != "" && !benign[i] && !maliciousValue.MatchString(value)
			for j, other := range values {
				switch {
				case !benign[i]:
				case other == "" || benign[j]:
					p.benignWithout[j]++
				default:
					p.benignWithFamily[j]++
				}
				if !strings.EqualFold(value, other) {
					p.differs[j]++
				}
			}
		}
		return nil
	})
}

// chooseLabel picks the column of labels by what the rivals hold, and the column that tells benign from malicious beside it.
func (c *columns) chooseLabel(t *table.Table) error {
	if len(c.rivals) == 0 {
		return fmt.Errorf("%w: it needs one that names the columns path and label", table.ErrNoHeader)
	}
	if len(c.rivals) == 1 {
		c.label = c.rivals[0]
		return nil
	}
	all, err := profiles(t, c.rivals)
	if err != nil {
		return err
	}
	if t.Bare {
		c.chooseWithoutHeader(all)
		return nil
	}
	chosen := slices.Index(c.rivals, c.label)
	if chosen < 0 {
		if chosen, err = c.bestRival(t, all); err != nil {
			return err
		}
	}
	c.label = c.rivals[chosen]
	for i, p := range all {
		// The numbers of two families are 0 and 1 too, but then the rows with 0 have a family.
		isVerdict := p.hasValue && !p.hasFamily && p.benignWithout[chosen] >= p.benignWithFamily[chosen]
		if isVerdict && all[chosen].hasFamily && c.verdict == noColumn {
			c.verdict = c.rivals[i]
		}
	}
	return nil
}

// chooseWithoutHeader takes the second column, unless that is a number before text: AVClass puts a count before its tags.
func (c *columns) chooseWithoutHeader(all []profile) {
	if c.label == noColumn {
		c.label = 1
		if c.split != 2 && !all[0].hasText && all[1].hasText {
			c.label = 2
		}
	}
}

// bestRival prefers names of families to numbers, and those to benign and malicious. It fails if two equals disagree.
func (c *columns) bestRival(t *table.Table, all []profile) (int, error) {
	rank := func(i int) int {
		name, p := t.Header[c.rivals[i]], all[i]
		switch {
		case !p.hasValue || slices.Contains(verdictNames, name):
			return 0
		case !p.hasFamily:
			return 1
		case !p.hasText:
			return 2
		case slices.Contains(fallbackNames, name):
			return 3
		}
		return 4
	}
	best := 0
	for i := range all {
		if rank(i) > rank(best) {
			best = i
		}
	}
	candidates := []string{t.Titles[c.rivals[best]]}
	for i := range all {
		if rank(i) == rank(best) && rank(i) > 0 && all[best].differs[i] > 0 {
			candidates = append(candidates, t.Titles[c.rivals[i]])
		}
	}
	if len(candidates) > 1 {
		return 0, ambiguity{fmt.Errorf("the labels may be in the column %s; choose one with --label-column", quotedChoices(candidates))}
	}
	return best, nil
}

func quotedChoices(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, " or ")
}

// Columns names the columns that were taken from a label file.
type Columns struct {
	Files   []string `json:"files"`
	Label   string   `json:"label"`
	Verdict string   `json:"verdict,omitempty"`
	Split   string   `json:"split,omitempty"`
	Date    string   `json:"date,omitempty"`
	// BlankIsBenign is set for BODMAS's metadata.
	BlankIsBenign bool `json:"blank_is_benign,omitempty"`
}

func (c *columns) titles(t *table.Table) Columns {
	title := func(column int) string { return cell(table.Row{Cells: t.Titles}, column) }
	named := Columns{Label: title(c.label), Verdict: title(c.verdict), Split: title(c.split), Date: title(c.date), BlankIsBenign: c.blankIsBenign}
	for _, column := range append(slices.Clone(c.hashes), c.path) {
		if column != noColumn {
			named.Files = append(named.Files, title(column))
		}
	}
	return named
}

func (c Columns) String() string {
	text := fmt.Sprintf("files by %s, labels from %q", quotedChoices(c.Files), c.Label)
	for _, optional := range [][2]string{{"benign", c.Verdict}, {"the split", c.Split}, {"dates", c.Date}} {
		if optional[1] != "" {
			text += fmt.Sprintf(", %s from %q", optional[0], optional[1])
		}
	}
	if c.BlankIsBenign {
		text += "; an empty family is benign, as in BODMAS"
	}
	return text
}
