package store

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestAFullDiskIsKnownByItsCode(t *testing.T) {
	db := kit.Must(sql.Open("sqlite", filepath.Join(t.TempDir(), "small.db")+"?_pragma=max_page_count(4)"))
	defer db.Close()
	kit.Must(db.Exec(`CREATE TABLE filler (data BLOB)`))
	_, full := db.Exec(`INSERT INTO filler VALUES (zeroblob(1000000))`)
	_, otherRefusal := db.Exec(`SELECT * FROM "the disk is full"`)

	for _, c := range []struct {
		cause error
		want  bool
	}{{full, true}, {syscall.ENOSPC, true}, {otherRefusal, false}, {errors.New("disk is full.exe cannot be read"), false}} {
		if got := IsDiskFull(fmt.Errorf("storing: %w", c.cause)); got != c.want {
			t.Errorf("%v: got %v, want %v", c.cause, got, c.want)
		}
	}
}
