package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
)

// How many connections a process keeps to PostgreSQL.
const (
	defaultConnections = 17
	// minConnections is one that listens, one that holds the lock on the schema, and one that migrates it.
	minConnections = 3
)

func (s *Store) openPostgres(ctx context.Context) error {
	config, err := pgxpool.ParseConfig(s.Database)
	if err != nil || !strings.HasPrefix(s.Database, "postgres") {
		return errors.New("its address must be a URL such as postgres://user@host/name") // the parser's own error may quote a password
	}
	connections := defaultConnections
	_, query, _ := strings.Cut(s.Database, "?")
	if options, _ := url.ParseQuery(query); options.Has("pool_max_conns") {
		connections = int(config.MaxConns)
	}
	if connections < minConnections {
		return fmt.Errorf("pool_max_conns must be %d or more", minConnections)
	}
	s.Pooled, err = isBehindPooler(ctx, config.ConnConfig)
	if err != nil {
		return err
	}
	if s.Pooled && config.ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		// A named statement stays in one session, and the next transaction may get another.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	s.writer = stdlib.OpenDB(*config.ConnConfig)
	s.reader = s.writer
	if s.Pooled {
		s.Queue = s.withLocalListener(riverdatabasesql.New(s.writer))
	} else {
		connections--
		config.MaxConns, config.MinConns, config.MinIdleConns = 1, 0, 0
		s.listeners, err = pgxpool.NewWithConfig(ctx, config)
		if err != nil {
			return err
		}
		s.Queue = riverdatabasesql.NewWithPgxListener(s.writer, s.listeners)
	}
	s.writer.SetMaxOpenConns(connections)
	s.writer.SetMaxIdleConns(connections)
	// Several servers may start at once. The lock ends with the transaction.
	return s.Tx(ctx, func(tx Tx) error {
		if err := tx.exec(ctx, `SELECT pg_advisory_xact_lock(1835101291)`); err != nil {
			return err
		}
		return s.migrate(ctx, goose.DialectPostgres)
	})
}

// isBehindPooler reports whether something such as PgBouncer answers for the server.
// A pooler greets a client with a process number of its own making, since the session behind it changes.
func isBehindPooler(ctx context.Context, config *pgx.ConnConfig) (bool, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx) //nolint:errcheck // it only read
	var process uint32
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&process)
	return process != conn.PgConn().PID(), err
}
