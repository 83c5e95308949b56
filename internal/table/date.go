package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

// Cell is a value and the line that it is on.
type Cell struct {
	Line int
	Text string
}

// Dates reads a column of dates, which are in UTC unless they give an offset. A cell without one gives the zero time.
//
// Whether 01/02/2024 is in January or February is settled by another cell, such as 13/02/2024, or is an error.
func Dates(column []Cell) ([]time.Time, error) {
	all := make([]readings, len(column))
	// These hold a cell that can be read in one order only, for each separator.
	dayFirst, monthFirst := map[string]Cell{}, map[string]Cell{}
	for i, cell := range column {
		r, err := readDate(cell.Text)
		if err != nil {
			return nil, fmt.Errorf("line %d: %q %w; write dates as 2024-01-31", cell.Line, cell.Text, err)
		}
		all[i] = r
		if r.monthFirst.IsZero() && !r.dayFirst.IsZero() {
			dayFirst[r.separator] = cell
		} else if r.dayFirst.IsZero() && !r.monthFirst.IsZero() {
			monthFirst[r.separator] = cell
		}
	}
	dates := make([]time.Time, len(column))
	for i, r := range all {
		day, someDayFirst := dayFirst[r.separator]
		month, someMonthFirst := monthFirst[r.separator]
		switch {
		case r.dayFirst.Equal(r.monthFirst):
			dates[i] = r.dayFirst
		case someDayFirst && someMonthFirst:
			return nil, fmt.Errorf("line %d: %q has the day first, but %q on line %d has the month first; write dates as 2024-01-31", day.Line, day.Text, month.Text, month.Line)
		case someDayFirst:
			dates[i] = r.dayFirst
		case someMonthFirst:
			dates[i] = r.monthFirst
		default:
			return nil, fmt.Errorf("line %d: %q is ambiguous: it may be %s or %s; write dates as 2024-01-31",
				column[i].Line, column[i].Text, r.dayFirst.Format("2 January"), r.monthFirst.Format("2 January"))
		}
	}
	return dates, nil
}

// readings holds what a date means in each order, or zero where it cannot be read so. Most dates mean the same in both.
type readings struct {
	dayFirst, monthFirst time.Time
	separator            string
}

var (
	errNotDate = errors.New("is not a date")
	noDate     = []string{"", "0", "na", "nan", "nat", "none", "null", "unknown"}

	// A count is a Unix time or a spreadsheet's number of days.
	count   = regexp.MustCompile(`^(\d{5}|\d{9,10}|\d{12,13})([.,]\d+)?$`)
	compact = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)(?:[t _]?(\d\d)(\d\d)(\d\d)z?)?$`)
	clock   = regexp.MustCompile(`(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\b\.?)?\s*(?:z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?\b)?`)
	field   = regexp.MustCompile(`\d+|[a-z]+`)
	filler  = regexp.MustCompile(`^(t|z|utc|gmt|at|of|st|nd|rd|th|(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?)$`)
)

func readDate(text string) (readings, error) {
	if date, err := time.Parse(time.DateTime, text); err == nil && date.Year() >= 1900 { // a feed has a million of these
		return readings{dayFirst: date, monthFirst: date}, nil
	}
	text = strings.ToLower(strings.Trim(norm.NFKC.String(text), `'"= `))
	if slices.Contains(noDate, Key(text)) {
		return readings{}, nil
	}
	if count.MatchString(text) {
		date := fromCount(text)
		return readings{dayFirst: date, monthFirst: date}, nil
	}
	if parts := compact.FindStringSubmatch(text); parts != nil {
		text = strings.Join(parts[1:4], "-")
		if parts[4] != "" {
			text += " " + strings.Join(parts[4:], ":")
		}
	}
	text, sinceMidnight, err := cutClock(text)
	if err != nil {
		return readings{}, err
	}
	r, err := readDay(text)
	if err != nil {
		return r, err
	}
	if r.dayFirst.IsZero() && r.monthFirst.IsZero() {
		return r, errNotDate
	}
	for _, date := range []*time.Time{&r.dayFirst, &r.monthFirst} {
		if !date.IsZero() {
			*date = date.Add(sinceMidnight)
		}
	}
	return r, nil
}

func fromCount(text string) time.Time {
	n, _ := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64) // it matched count
	switch {
	case n < 1e5:
		const daysBefore1970 = 25569 // a spreadsheet counts from 30 December 1899
		n = (n-daysBefore1970)*24*60*60 + 0.5
	case n >= 1e11:
		n /= 1000
	}
	return time.Unix(int64(n), 0).UTC()
}

// cutClock takes the time of day out of text, and returns it as the time since midnight in UTC.
func cutClock(text string) (rest string, sinceMidnight time.Duration, err error) {
	parts := clock.FindStringSubmatch(text)
	if parts == nil {
		return text, 0, nil
	}
	hour, minute, second := number(parts[1]), number(parts[2]), number(parts[3])
	if hour > 24 || minute > 59 || second > 60 {
		return "", 0, errNotDate
	}
	switch parts[4] {
	case "a":
		hour %= 12
	case "p":
		hour = hour%12 + 12
	}
	offset := 60*number(parts[6]) + number(parts[7])
	if parts[5] == "-" {
		offset = -offset
	}
	seconds := 60*(60*hour+minute-offset) + second
	return strings.Replace(text, parts[0], " ", 1), time.Duration(seconds) * time.Second, nil
}

// readDay reads a day, a month or a year. The last two stand for their first day.
func readDay(text string) (readings, error) {
	var numbers []string
	month := ""
	for _, word := range field.FindAllString(text, -1) {
		switch {
		case word[0] <= '9':
			numbers = append(numbers, word)
		case month == "" && monthNamed(word) != "":
			month = monthNamed(word)
		case !filler.MatchString(word):
			return readings{}, errNotDate
		}
	}
	if len(numbers) == 0 {
		return readings{}, errNotDate
	}
	first, last := numbers[0], numbers[len(numbers)-1]
	var date time.Time
	switch {
	case len(numbers) == 1 && len(first) == 4 && month == "":
		date = day(first, "1", "1")
	case len(numbers) == 1 && len(first) == 4:
		date = day(first, month, "1")
	case len(numbers) == 2 && month != "" && len(first) == 4:
		date = day(first, month, last)
	case len(numbers) == 2 && month != "":
		date = day(last, month, first)
	case month != "":
	case len(numbers) == 2 && len(first) == 4:
		date = day(first, last, "1")
	case len(numbers) == 2 && len(last) == 4:
		date = day(last, first, "1")
	case len(numbers) == 3 && len(first) == 4:
		date = day(first, numbers[1], last)
	case len(numbers) == 3:
		_, afterFirst, _ := strings.Cut(text, first)
		separator := afterFirst[:1]
		if len(last) == 2 && separator == "-" {
			return readings{}, errors.New("is ambiguous: its year may come first or last")
		}
		return readings{day(last, numbers[1], first), day(last, first, numbers[1]), separator}, nil
	}
	return readings{dayFirst: date, monthFirst: date}, nil
}

// monthNamed returns the number of the month that an English name or abbreviation stands for, or "".
func monthNamed(word string) string {
	for month := time.January; month <= time.December && len(word) >= 3; month++ {
		if strings.HasPrefix(strings.ToLower(month.String()), word) {
			return strconv.Itoa(int(month))
		}
	}
	return ""
}

// day returns the zero time if there is no such day.
func day(year, month, dayOfMonth string) time.Time {
	layout := "2006 1 2"
	if len(year) == 2 {
		layout = "06 1 2"
	}
	date, err := time.Parse(layout, year+" "+month+" "+dayOfMonth)
	if err != nil || date.Year() < 1900 {
		return time.Time{}
	}
	return date
}

// number reads the digits that a pattern matched. None are 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
