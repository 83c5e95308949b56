package service_test

import (
	"database/sql"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

// An oldResult is a result as schema 1 stored it.
type oldResult struct {
	result.Result
	Members []oldResult `json:"members,omitempty"`
}

func oldScore(data []byte, verdict string, action result.Action, reason string, members ...oldResult) oldResult {
	r := result.Result{Schema: 1, Path: verdict, SHA256: hashOf(data), Status: result.OK, Action: action, ActionReason: reason}
	r.Family = &result.Family{Verdict: verdict, Best: verdict, Confidence: 0.9}
	if len(members) > 0 {
		r.Lead = members[0].Path
	}
	return oldResult{r, members}
}

// These made-up rows hold the states that schema 1 got wrong, on both databases.
func TestWhatSchema1GotWrongIsPutRight(t *testing.T) {
	const bound = "at this confidence, at most 1.00% of clean files are named (measured on 300)"
	live, _ := trained()
	fine := oldScore(sample("benign", 0), result.Benign, result.Pass, "the verdict is benign")
	dropped := zipOf([2]string{"fine", string(sample("benign", 0))}, [2]string{"..", string(sample("Alpha", 0))})
	revoked := oldScore([]byte("once allowed"), "Alpha", result.Pass, "its hash is on the allow-list")
	held := oldScore([]byte("held"), "Alpha", result.Quarantine, bound)

	onEach(t, func(t *testing.T, st store.Config) {
		driver, address, dialect := "sqlite", filepath.Join(st.Dir, "malkin.db"), goose.DialectSQLite3
		if st.Database != "" {
			driver, address, dialect = "pgx", st.Database, goose.DialectPostgres
		}
		db := kit.Must(sql.Open(driver, address))
		kit.Must(kit.Must(goose.NewProvider(dialect, db, os.DirFS("store/migrations"))).UpTo(t.Context(), 1))
		exec := func(query string, args ...any) { kit.Must(db.ExecContext(t.Context(), query, args...)) }
		add := func(model string, r oldResult) {
			exec(`INSERT INTO samples (sha256, name, size, source, received, blob, state, model, analysed, action)
				VALUES ($1, 'a', 1, 'api', 1, '', 'done', $2, 1, $3) ON CONFLICT (sha256) DO UPDATE SET model = $2, action = $3`,
				r.SHA256, model, string(r.Action))
			exec(`INSERT INTO results (sha256, model, document) VALUES ($1, $2, $3)`, r.SHA256, model, string(kit.Must(json.Marshal(r))))
		}
		add(live.ID(), oldScore(dropped, result.Unknown, result.Pass, "", fine))
		add(live.ID(), oldScore([]byte("zip of revoked"), result.Unknown, result.Pass, "", revoked))
		add("earlier", oldScore([]byte("rescored"), "Alpha", result.Quarantine, bound))
		add(live.ID(), oldScore([]byte("rescored"), result.Benign, result.Pass, ""))
		add(live.ID(), oldScore([]byte("cut off"), result.Unknown, result.Quarantine, "", slices.Repeat([]oldResult{held}, 1000)...))
		for name, events := range map[string][]string{"released last": {"label", "release"}, "labelled last": {"release", "label"}} {
			add(live.ID(), oldScore([]byte(name), "Alpha", result.Quarantine, bound))
			exec(`UPDATE samples SET label = 'Beta', labelled_by = 'ann', released_by = 'bob' WHERE sha256 = $1`, hashOf([]byte(name)))
			for i, event := range events {
				exec(`INSERT INTO audit VALUES ($1, 'ann', $2, $3, '')`, 100+i, event, hashOf([]byte(name)))
			}
		}
		kit.Check(db.Close())

		c := start(t, st)
		c.expect(http.StatusNoContent, "PUT allowed/"+held.SHA256, nil)
		for name, want := range map[string]result.Action{
			"zip of revoked": result.Review,
			"rescored":       result.Quarantine,
			"cut off":        result.Review, // the members past 1,000 were not allowed
			"released last":  result.Pass,
			"labelled last":  result.Quarantine,
		} {
			x := c.get([]byte(name))
			indexed := fetch[store.Page](c, "GET samples?q="+x.SHA256+"&action="+string(want), nil).Samples
			if x.Action != want || len(indexed) != 1 {
				t.Errorf("%s: %s (%s), want %s; a search finds %d", name, x.Action, x.ActionReason, want, len(indexed))
			}
		}
		x := fetch[store.Sample](c, "DELETE samples/"+hashOf([]byte("released last"))+"/release", nil)
		if b := x.Family.Bound; x.LabelledBy != "ann" || b.CleanFiles != 300 || b.FalsePositiveRate != 0.01 {
			t.Errorf("labelled by %q, with the bound %+v", x.LabelledBy, b)
		}
		if x := c.analyse("again", dropped); x.Action != result.Quarantine {
			t.Errorf("the archive whose member was dropped: %s", x.Action)
		}
	})
}
