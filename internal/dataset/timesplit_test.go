package dataset

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

// splitTable splits by time the made-up files that rows of "path,label,date" name. Files whose names start with one letter are copies.
func splitTable(t *testing.T, rows string, how Splitter) (*Set, *Audit, error) {
	dir := t.TempDir()
	text := "File,Family,First seen (UTC)\n"
	for row := range strings.FieldsSeq(rows) {
		name, _, _ := strings.Cut(row, ",")
		kit.Write(kit.Bytes(name[:1], 2048), dir, name)
		text += row + "\n"
	}
	s := load(kit.Write([]byte(text), dir, "labels.csv"))
	how.ByTime = true
	description, err := s.Split(how)
	return s, s.Audit(description), err
}

func namesIn(s *Set, part Part) string {
	var names []string
	for _, i := range s.In(part) {
		name := s.Samples[i].Name
		names = append(names, name[strings.LastIndexAny(name, `/\`)+1:])
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestASplitByTime(t *testing.T) {
	const rows = `a,A,2020-01-01 a2,A,2024-12-01 b,B,2025-01-01 b,B,2020-06-01 c,A,2021-01-01 u,A,
		d,A,2022-01-01 e,B,2022-06-01 f,Late,2023-01-01 g,Late,2023-06-01 z,Benign,`
	how := Splitter{Shares: Shares{50, 25, 25}}
	s, a, err := splitTable(t, rows, how)
	kit.Check(err)
	if got := fmt.Sprint(namesIn(s, Train), "; ", namesIn(s, Validation), "; ", namesIn(s, Test)); got != "a a2 b c f u z; d e; g" {
		t.Error(got)
	}
	if a.Split != "by time, 50/25/25: validation from 2022-01-01, test from 2023-01-01, copies kept on the earlier side" {
		t.Error(a.Split)
	}
	if w := a.Warnings(); len(w) != 2 || !strings.Contains(w[0], "training period: Late;") || !strings.Contains(w[1], "2 of 10 samples have no date") {
		t.Errorf("%q", w)
	}

	how.Earlier = map[uint64]Part{s.Samples[s.In(Test)[0]].Digest: Train}
	if s, _, err = splitTable(t, rows, how); err != nil || namesIn(s, Test) != "" {
		t.Errorf("what an earlier model learnt from is tested on: %s, %v", namesIn(s, Test), err)
	}
}

func TestDatesThatCannotSplitStillLoad(t *testing.T) {
	for rows, want := range map[string]string{
		"a,A, b,B,":                                    "needs dates",
		"a,A,2024-01-01 b,B,01/02/2024":                `labels.csv: line 3: "01/02/2024" is ambiguous`,
		"a,A,2024-01-01 b,B,soon":                      `line 3: "soon" is not a date`,
		"a,A,2024-01-01 b,B,2024-01-01 c,B,2024-01-02": "needs 3 different dates, and these samples have 2",
		"a,A,2021 b,B,2022 c,B,2023":                   "nothing to validate on",
	} {
		if _, _, err := splitTable(t, rows, Splitter{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", rows, err, want)
		}
	}
}

func TestASplitByTimeNeverLearnsFromTheFuture(t *testing.T) {
	kit.Property(t, func(t *rapid.T) {
		s := drawSet(t)
		first, sizes := map[int]time.Time{}, map[int]int{}
		for i := range s.Samples {
			x := &s.Samples[i]
			x.Date = time.Date(2024, 1, rapid.IntRange(1, 200).Draw(t, "day"), 0, 0, 0, 0, time.UTC)
			sizes[x.Group]++
			first[x.Group] = earlier(first[x.Group], x.Date)
		}
		description, err := s.Split(Splitter{ByTime: true})
		if err != nil {
			t.Skip(err)
		}
		a := s.Audit(description)
		if len(a.Leaks) > 0 || slices.ContainsFunc(a.Classes, func(c ClassCount) bool { return c.Train == 0 }) {
			t.Fatalf("%+v", a)
		}
		for _, x := range s.Samples {
			for _, y := range s.Samples {
				// Only a late class may train on something new, and then on its oldest group.
				late := x.Part == Train && slices.Contains(a.LateClasses, s.Classes[x.Class])
				excused := late && a.Classes[x.Class].Train == sizes[x.Group] && (x.Class != y.Class || !first[x.Group].After(first[y.Group]))
				if x.Part < y.Part && !first[x.Group].Before(first[y.Group]) && !excused {
					t.Fatalf("%v of %v comes before %v of %v", x.Part, first[x.Group], y.Part, first[y.Group])
				}
			}
		}
	})
}

func TestParsingASplit(t *testing.T) {
	for text, want := range map[string]string{
		"80/20/0": "80/20/0 false", "time": "70/15/15 true", "Time:80/10/10": "80/10/10 true", "timely": "error", "": "error", "time:50/50/50": "error",
	} {
		var how Splitter
		got := "error"
		if how.Parse(text) == nil {
			got = fmt.Sprint(how.Shares, " ", how.ByTime)
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
