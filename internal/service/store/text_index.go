package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/result"
)

// The table search_texts holds, folded, the texts by a part of which a sample is found: one row for each name
// that it came under, and one for its members' names, its families and its labels. An index of trigrams serves
// the search. The two databases have no dialect in common for that, so the table is not among the migrations.

const sqliteTextIndex = `
	CREATE TABLE IF NOT EXISTS search_texts (
		id INTEGER PRIMARY KEY, sha256 TEXT NOT NULL, slot TEXT NOT NULL, folded TEXT NOT NULL, UNIQUE (sha256, slot));
	CREATE VIRTUAL TABLE IF NOT EXISTS search_trigrams USING fts5 (
		folded, content = search_texts, content_rowid = id, columnsize = 0, tokenize = 'trigram case_sensitive 1');
	CREATE TRIGGER IF NOT EXISTS search_text_added AFTER INSERT ON search_texts BEGIN
		INSERT INTO search_trigrams (rowid, folded) VALUES (new.id, new.folded);
	END;
	CREATE TRIGGER IF NOT EXISTS search_text_removed AFTER DELETE ON search_texts BEGIN
		INSERT INTO search_trigrams (search_trigrams, rowid, folded) VALUES ('delete', old.id, old.folded);
	END;
	CREATE TRIGGER IF NOT EXISTS search_text_changed AFTER UPDATE ON search_texts BEGIN
		INSERT INTO search_trigrams (search_trigrams, rowid, folded) VALUES ('delete', old.id, old.folded);
		INSERT INTO search_trigrams (rowid, folded) VALUES (new.id, new.folded);
	END`

// Without pg_trgm, a search reads the whole table and finds the same.
const postgresTextIndex = `DO $$ BEGIN
	CREATE TABLE IF NOT EXISTS search_texts (sha256 TEXT NOT NULL, slot TEXT NOT NULL, folded TEXT NOT NULL, PRIMARY KEY (sha256, slot));
	IF to_regclass('search_trigrams') IS NULL THEN
		BEGIN
			CREATE EXTENSION IF NOT EXISTS pg_trgm;
			CREATE INDEX search_trigrams ON search_texts USING gin (folded gin_trgm_ops);
		EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_file OR undefined_object THEN
			RAISE LOG 'Malkin searches without an index, for want of pg_trgm: %', SQLERRM;
		END;
	END IF;
END $$`

func (s *Store) createTextIndex(ctx context.Context) error {
	if s.Database != "" {
		return s.write(ctx, postgresTextIndex)
	}
	return s.write(ctx, sqliteTextIndex)
}

// fold makes texts equal that differ only in case, or in how their letters are composed.
func fold(text string) string {
	return norm.NFC.String(cases.Fold().String(norm.NFD.String(clean(text))))
}

const upsertSearchText = `INSERT INTO search_texts (sha256, slot, folded) VALUES ($1, $2, $3)
	ON CONFLICT (sha256, slot) DO UPDATE SET folded = $3 WHERE search_texts.folded <> $3`

// indexName lets a sample be found by one more name.
func (tx Tx) indexName(ctx context.Context, sample, name string) error {
	folded := fold(name)
	sum := sha256.Sum256([]byte(folded)) // a name may be too long for a key
	return tx.exec(ctx, upsertSearchText, sample, fmt.Sprintf("%x", sum[:8]), folded)
}

const deleteTreeText = `DELETE FROM search_texts WHERE sha256 = $1 AND slot = 'tree'`

// indexTree lets a sample be found by its members' names, and by the families and labels of all in it.
func (tx Tx) indexTree(ctx context.Context, x *Sample, t *tree) error {
	texts := map[string]bool{}
	for _, f := range t.files {
		if f.Held != nil {
			texts[f.Held.Verdict] = true
		}
		if f.Result == nil {
			continue
		}
		if f.Result.Named() {
			texts[f.Result.Family.Verdict] = true
		}
		if f.Depth > 0 {
			texts[x.PathInside(f.Result)] = true
		}
	}
	for _, decisions := range t.decisions {
		for _, d := range decisions {
			if d.kind == policy.Label {
				texts[d.detail] = true
			}
		}
	}
	if len(texts) == 0 {
		return tx.exec(ctx, deleteTreeText, x.SHA256)
	}
	return tx.exec(ctx, upsertSearchText, x.SHA256, "tree", fold(strings.Join(slices.Sorted(maps.Keys(texts)), "\n")))
}

// PathInside returns a member's path without the sample's own name.
func (x *Sample) PathInside(member *result.Result) string {
	return strings.TrimPrefix(member.Path, x.Name+"!")
}

var (
	likeEscaper = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)
	hexDigits   = regexp.MustCompile(`^[0-9a-f]+$`)
)

// minOtherHash is how many digits it takes to search the hashes other than the samples' SHA-256. Fewer may be a word.
const minOtherHash = 8

// A textSearch is SQL for the samples that have some text, in two forms that pick the same.
type textSearch struct {
	// all selects their hashes from the indexes, some more than once. It is quick where there are few.
	all string
	// test is a condition on the sample s. It is quick where many meet it.
	test string
}

// searchText uses the parameters $1 to $3, in both forms, and returns their values.
func (s *Store) searchText(text string) (textSearch, []any) {
	folded := fold(text)
	args := []any{"%" + likeEscaper.Replace(folded) + "%", folded, folded + "g"}
	const like = `folded LIKE $1 ESCAPE '\'`
	search := textSearch{
		all:  `SELECT sha256 FROM search_texts WHERE ` + like,
		test: `EXISTS (SELECT 1 FROM search_texts t WHERE t.sha256 = s.sha256 AND ` + like + `)`,
	}
	if s.Database == "" && utf8.RuneCountInString(folded) >= 3 {
		search.all = `SELECT t.sha256 FROM search_trigrams JOIN search_texts t ON t.id = search_trigrams.rowid
			WHERE search_trigrams MATCH '"' || replace($2, '"', '""') || '"'`
	}
	if !hexDigits.MatchString(folded) {
		args[2] = "" // which no hash is below
	}
	starts := func(column string) string { return fmt.Sprintf("%s >= $2 AND %[1]s < $3", column) }
	search.all += ` UNION ALL SELECT sha256 FROM samples WHERE ` + starts("sha256")
	search.test += ` OR ` + starts("s.sha256")
	if args[2] != "" && len(folded) >= minOtherHash {
		files := `SELECT sha256 FROM fingerprints WHERE ` + starts("md5") + ` OR ` + starts("sha1")
		others := files +
			` UNION ALL SELECT sample FROM members WHERE sha256 IN (` + files + `)` +
			` UNION ALL SELECT sample FROM members WHERE ` + starts("sha256")
		search.all += ` UNION ALL ` + others
		search.test += ` OR s.sha256 IN (` + others + `)`
	}
	return search, args
}
