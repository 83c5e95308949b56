package service_test

import (
	"crypto/md5"
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func names(page store.Page) (all []string) {
	for _, x := range page.Samples {
		all = append(all, x.Name)
	}
	return all
}

func (c *client) expectFound(text string, want ...string) {
	c.t.Helper()
	page := fetch[store.Page](c, "GET samples?q="+url.QueryEscape(text), nil)
	if got := slices.Sorted(slices.Values(names(page))); !slices.Equal(got, want) || page.Total != len(want) {
		c.t.Errorf("%q finds %q and counts %d, want %q", text, got, page.Total, want)
	}
}

func TestSearchFindsASampleByAllThatIsKnownOfIt(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		bill, member := sample("Gamma", 0), sample("Beta", 0)
		c.analyse("Счёт.exe", bill)
		c.analyse(`second "name".bin`, bill)
		c.analyse("one", sample("Alpha", 0))
		c.analyse("box.zip", zipOf([2]string{"deep/Payload.dll", string(member)}))
		c.label(bill, "Ünder-study")
		c.label(member, "Inner")
		for want, texts := range map[string][]string{
			"Счёт.exe": {"счёт", "СЧЕ\u0308Т", "сч", `d "name"`, "ünder", fmt.Sprintf("%X", md5.Sum(bill)), fmt.Sprintf("%x", sha1.Sum(bill))},
			"one":      {"lph", hashOf(sample("Alpha", 0))},
			"box.zip":  {"deep/payload", "inner", "BETA", hashOf(member)[:12], fmt.Sprintf("%x", md5.Sum(member))},
		} {
			for _, text := range texts {
				c.expectFound(text, want)
			}
		}
		c.label(bill, "Other")
		for _, text := range []string{"ünder", "one OR box", "o*e", "%%%"} {
			c.expectFound(text)
		}
		c.expect(http.StatusBadRequest, "GET samples?q="+strings.Repeat("a", 2000), nil)
	})
}

func TestSearchPagesBothWays(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		for i := range 7 {
			c.analyse(fmt.Sprint("file", i), sample("Gamma", i))
		}
		for _, query := range []string{"", "q=file", "review=true"} {
			get := func(cursor string) store.Page {
				return fetch[store.Page](c, "GET samples?limit=3&"+query+"&cursor="+url.QueryEscape(cursor), nil)
			}
			pages := []store.Page{get("")}
			for range 2 {
				pages = append(pages, get(pages[len(pages)-1].Next))
			}
			if pages[0].Previous != "" || pages[2].Next != "" || len(pages[2].Samples) != 1 || pages[2].Total != 7 {
				t.Errorf("%q: the ends are %+v and %+v", query, pages[0], pages[2])
			}
			for i := range 2 {
				back, want := get(pages[i+1].Previous), pages[i]
				if !slices.Equal(names(back), names(want)) || back.Next != want.Next || back.Previous != want.Previous {
					t.Errorf("%q: going back gives %q, want %q", query, names(back), names(want))
				}
			}
		}
	})
}

func TestSearchStopsCountingAndStillFinds(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		db := openDatabase(t, st)
		kit.Must(db.ExecContext(t.Context(), `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10001)
			INSERT INTO samples (sha256, name, size, source, received, blob, state) SELECT 'x' || i, 'abc' || i, 0, '', i, '', 'done' FROM n`))
		kit.Must(db.ExecContext(t.Context(), `INSERT INTO search_texts (sha256, slot, folded) SELECT sha256, '', name FROM samples`))
		c.analyse("other", nil)
		page := fetch[store.Page](c, "GET samples?q=abc&limit=2", nil)
		if page.Total != 10_000 || !page.TotalCapped || !slices.Equal(names(page), []string{"abc10001", "abc10000"}) {
			t.Errorf("%d in all: %q", page.Total, names(page))
		}
	})
}

func TestEverySightingIsKeptWithItsOwnWarning(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c, data := start(t, st), zipOf([2]string{"a", string(sample("benign", 0))})
		for _, name := range []string{"a.zip", "holiday.jpg", "a.zip"} {
			c.analyse(name, data)
		}
		var got []string
		page := fetch[store.Sightings](c, "GET samples/"+hashOf(data)+"/sightings", nil)
		for _, s := range page.Sightings {
			got = append(got, fmt.Sprint(s.Name, " ", s.Source, " ", s.Warnings))
		}
		want := []string{"a.zip api: admin []", "holiday.jpg api: admin [its name ends in .jpg, but it is an archive]", "a.zip api: admin []"}
		if !slices.Equal(got, want) || !page.Sightings[0].At.After(page.Sightings[2].At) {
			t.Errorf("the sightings are %+v", page)
		}
		if rest := fetch[store.Sightings](c, "GET samples/"+hashOf(data)+"/sightings?skip=2", nil); len(rest.Sightings) != 1 || rest.Total != 3 {
			t.Errorf("after two: %+v", rest)
		}
	})
}
