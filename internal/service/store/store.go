// Package store keeps the service's records, in SQLite or PostgreSQL, and its samples, in a folder or a bucket.
package store

import (
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // the driver
)

// Config says where things are kept.
type Config struct {
	// Dir holds uploads in progress and, unless the fields below are set, everything else.
	Dir string
	// Database is a postgres:// URL.
	Database string
	// Bucket is s3://NAME[/PREFIX][?endpoint=URL&region=REGION].
	Bucket string
}

// Store is the service's state.
type Store struct {
	Config
	// Queue lets River share the store's transactions.
	Queue riverdriver.Driver[*sql.Tx]
	// Pooled is set if PostgreSQL is behind a pooler, where a process hears of the jobs of others only by asking.
	Pooled bool
	// OnDecision, if set, runs in the transaction of each change to what people have decided about a file.
	OnDecision func(context.Context, Tx, Event) error

	writer, reader *sql.DB
	// writes and reads hold statements that SQLite has compiled, by their text. pgx keeps its own.
	writes, reads map[string]*sql.Stmt
	listeners     *pgxpool.Pool
	// wakeUps carries the names of queues that have new jobs, where the database cannot.
	wakeUps chan string
	blobs   blobs
	// scratch is this process's folder for temporary files.
	scratch     string
	scratchLock *flock.Flock
}

// The errors that callers tell apart.
var (
	ErrNotFound = errors.New("not found")
	// ErrConflict is a request that the present state does not allow.
	ErrConflict = errors.New("conflict")
	// ErrInvalid is a request that is wrong in itself.
	ErrInvalid = errors.New("invalid")
)

//go:embed migrations
var migrations embed.FS

// Open connects, and brings the schema up to date.
func Open(ctx context.Context, c Config) (*Store, error) {
	s := &Store{Config: c}
	err := s.claimScratch()
	if err == nil {
		s.blobs, err = openBlobs(ctx, c, s.scratch)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if c.Database == "" {
		err = s.openSQLite(ctx)
	} else {
		err = s.openPostgres(ctx)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("the database: %w", err)
	}
	return s, nil
}

func (s *Store) openSQLite(ctx context.Context) (err error) {
	path := filepath.Join(s.Dir, "malkin.db")
	if f, err := os.OpenFile(path, os.O_CREATE, 0o600); err == nil { // SQLite would make it readable by all
		_ = f.Close()
	}
	// With synchronous=FULL a commit survives a power cut, not only a crash.
	dsn := "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
	if s.writer, err = sql.Open("sqlite", dsn+"&_txlock=immediate"); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	if s.reader, err = sql.Open("sqlite", dsn+"&_pragma=query_only(1)"); err != nil {
		return err
	}
	s.reader.SetMaxOpenConns(4)
	s.reader.SetMaxIdleConns(4)
	s.Queue = s.withLocalListener(riversqlite.New(s.writer))
	if err := s.migrate(ctx, goose.DialectSQLite3); err != nil {
		return err
	}
	if s.writes, err = prepare(ctx, s.writer, selectSample, insertSample, insertSighting, upsertFingerprint, upsertSearchText, deleteTreeText); err != nil {
		return err
	}
	s.reads, err = prepare(ctx, s.reader, selectSample)
	return err
}

// prepare compiles the statements that run for each sample. Closing db closes them.
func prepare(ctx context.Context, db *sql.DB, queries ...string) (map[string]*sql.Stmt, error) {
	statements := map[string]*sql.Stmt{}
	for _, query := range queries {
		statement, err := db.PrepareContext(ctx, query) //nolint:sqlclosecheck // closing db closes it
		if err != nil {
			return nil, err
		}
		statements[query] = statement
	}
	return statements, nil
}

func (s *Store) migrate(ctx context.Context, dialect goose.Dialect) error {
	files, _ := fs.Sub(migrations, "migrations") // it is embedded
	provider, err := goose.NewProvider(dialect, s.writer, files)
	if err != nil {
		return err
	}
	if stored, known, err := provider.GetVersions(ctx); err != nil {
		return err
	} else if stored > known {
		return fmt.Errorf("its schema is version %d, newer than the %d that this release knows; upgrade Malkin", stored, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	if err := s.createTextIndex(ctx); err != nil {
		return fmt.Errorf("making the index for searches: %w", err)
	}
	if err := s.upgradeSchema1(ctx); err != nil {
		return fmt.Errorf("converting the results of schema 1: %w", err)
	}
	migrator, err := rivermigrate.New(s.Queue, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

// Close disconnects.
func (s *Store) Close() {
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			_ = db.Close()
		}
	}
	if s.listeners != nil {
		s.listeners.Close()
	}
	if s.scratchLock != nil {
		_ = os.RemoveAll(s.scratch) // or else the next sweep does
		_ = s.scratchLock.Close()
	}
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.reader.PingContext(ctx) }

// Tx is a transaction.
type Tx struct {
	*sql.Tx
	postgres bool
	prepared map[string]*sql.Stmt
}

// Tx runs f in a transaction, which is durable once it returns nil.
func (s *Store) Tx(ctx context.Context, f func(Tx) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // after a commit there is nothing to undo
	if err := f(Tx{Tx: tx, postgres: s.Database != "", prepared: s.writes}); err != nil {
		return err
	}
	return tx.Commit()
}

// snapshot runs f in a transaction that only reads, and sees one state of the database throughout.
func (s *Store) snapshot(ctx context.Context, f func(Tx) error) error {
	tx, err := s.reader.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // there is nothing to undo
	return f(Tx{Tx: tx, postgres: s.Database != "", prepared: s.reads})
}

func (tx Tx) run(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if statement := tx.prepared[query]; statement != nil {
		return tx.StmtContext(ctx, statement).ExecContext(ctx, args...) //nolint:sqlclosecheck // it ends with the transaction
	}
	return tx.ExecContext(ctx, query, args...)
}

func (tx Tx) exec(ctx context.Context, query string, args ...any) error {
	_, err := tx.run(ctx, query, args...)
	return err
}

// change runs a statement, and returns ifNone should it touch no row.
func (tx Tx) change(ctx context.Context, ifNone error, query string, args ...any) error {
	outcome, err := tx.run(ctx, query, args...)
	if err != nil {
		return err
	}
	if n, err := outcome.RowsAffected(); err != nil || n > 0 {
		return err
	}
	return ifNone
}

// write runs one statement by itself.
func (s *Store) write(ctx context.Context, query string, args ...any) error {
	_, err := s.writer.ExecContext(ctx, query, args...)
	return err
}

// A querier is a [Store] or a [Tx].
type querier interface {
	query(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (s *Store) query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return s.reader.QueryContext(ctx, query, args...)
}

func (tx Tx) query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if statement := tx.prepared[query]; statement != nil {
		return tx.StmtContext(ctx, statement).QueryContext(ctx, args...) //nolint:sqlclosecheck // it ends with the transaction
	}
	return tx.QueryContext(ctx, query, args...)
}

// list runs a query, and scans each row into the fields that fields picks.
func list[T any](ctx context.Context, q querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var v T
		if err := rows.Scan(fields(&v)...); err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}

// one is list for a query that should find a row.
func one[T any](ctx context.Context, q querier, what string, fields func(*T) []any, query string, args ...any) (v T, err error) {
	all, err := list(ctx, q, fields, query, args...)
	if err != nil {
		return v, err
	} else if len(all) == 0 {
		return v, fmt.Errorf("%w: there is no such %s", ErrNotFound, what)
	}
	return all[0], nil
}

func itself[T any](v *T) []any { return []any{v} }

// instant scans a count of some unit since 1970.
type instant struct {
	to   *time.Time
	unit time.Duration
}

func millis(to *time.Time) instant { return instant{to, time.Millisecond} }

func (i instant) Scan(value any) error {
	if n, _ := value.(int64); n > 0 {
		*i.to = time.Unix(0, n*int64(i.unit)).UTC()
	}
	return nil
}

// document scans JSON text, or NULL.
type document struct{ to any }

func (d document) Scan(value any) error {
	if text, ok := value.(string); ok {
		return json.Unmarshal([]byte(text), d.to)
	}
	return nil
}

func encode(v any) string {
	data, _ := json.Marshal(v) // only plain data comes here
	return string(data)
}
