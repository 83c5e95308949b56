package table

import (
	"strings"
	"testing"
	"time"
)

// readColumn reads cells that are separated by bars, and returns the first date or the error.
func readColumn(cells string) string {
	var column []Cell
	for i, text := range strings.Split(cells, "|") {
		column = append(column, Cell{i + 2, text})
	}
	dates, err := Dates(column)
	if err != nil {
		return err.Error()
	}
	return dates[0].Format(time.DateTime)
}

var spellings = map[string][]string{
	"2024-03-05 00:00:00": {
		"2024-03-05", "2024/3/5", "2024.03.05", "20240305", "2024年3月5日", "２０２４-03-05", "'2024-03-05", "45356",
		"5 Mar 2024", "05-MAR-24", "March 5th, 2024", "Tuesday, 5th of March 2024", "2024-Mar-05", "Mar. 5, 2024 12:00 AM",
		"05/03/2024|13/03/2024", "3/5/24|3/13/24", "05.03.24|31.12.23|12/31/2023", "05-03-2024|n/a|2024-01-01|13-03-2024",
	},
	"2024-03-05 14:30:00": {
		"2024-03-05 14:30", "2024-03-05T14:30:00Z", "2024-03-05T15:30:00.123+01:00", "2024-03-05 09:30:00 -0500", "2024-03-05 14:30:00 UTC",
		"2024-03-06 00:00:00+09:30", "2024-03-05 14:30:00+00", "20240305T143000Z", "20240305143000", "1709649000", "1709649000.0", "1709649000000",
		"45356,6041666667", "Tue, 05 Mar 2024 14:30:00 GMT", "Tue Mar  5 14:30:00 UTC 2024", "3/5/2024 2:30\u202fPM|3/13/2024 1:00 AM",
	},
	"2024-03-01 00:00:00": {"2024-03", "March 2024", "03/2024"},
	"2024-01-01 00:00:00": {"2024", "01/01/2024"},
	"0001-01-01 00:00:00": {"", "-", "N/A", "#N/A", "NaT", "unknown"},

	`line 3: "05/03/2024" is ambiguous: it may be 5 March or 3 May`: {"2024-01-01|05/03/2024|13.03.2024"},
	`line 2: "13/03/2024" has the day first, but "03/13/2024" on`:   {"13/03/2024|03/13/2024"},
	"its year may come first or last":                               {"24-03-05"},
	"is not a date":                                                 {"yesterday", "2024-02-30", "13/13/2024", "2024-03-05 25:00", "Mar-24", "3/5", "14:30", "1 2 3 4"},
}

func TestDatesAsPeopleSpellThem(t *testing.T) {
	for want, columns := range spellings {
		for _, column := range columns {
			if got := readColumn(column); !strings.Contains(got, want) {
				t.Errorf("%q: got %s, want %s", column, got, want)
			}
		}
	}
}

func FuzzDates(f *testing.F) {
	for _, columns := range spellings {
		for _, column := range columns {
			f.Add(column)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		dates, err := Dates([]Cell{{1, text}})
		if err != nil || dates[0].Year() < 1900 || dates[0].Year() > 9999 {
			return
		}
		if again := readColumn(dates[0].Format(time.RFC3339)); again != dates[0].Format(time.DateTime) {
			t.Errorf("%q is %v, which is read as %s", text, dates[0], again)
		}
	})
}
