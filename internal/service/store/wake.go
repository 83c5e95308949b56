package store

import (
	"context"
	"database/sql"

	"github.com/riverqueue/river/riverdriver"
)

// insertTopic is where River's workers listen for new jobs.
const insertTopic = "river_insert"

func insertPayload(queue string) string { return encode(map[string]string{"queue": queue}) }

// WakeWorkers makes the workers of a queue look for jobs now. If it fails, they do at their next poll.
// River sends its own NOTIFY at most once a millisecond, which can leave a job that commits later unannounced.
func (s *Store) WakeWorkers(ctx context.Context, queue string) {
	if s.wakeUps != nil {
		s.WakeOwnWorkers(queue)
		return
	}
	_ = s.Queue.GetExecutor().NotifyMany(ctx, &riverdriver.NotifyManyParams{Topic: insertTopic, Payload: []string{insertPayload(queue)}})
}

// WakeOwnWorkers wakes this process's workers, if the database has no NOTIFY to do so.
func (s *Store) WakeOwnWorkers(queue string) {
	select {
	case s.wakeUps <- queue:
	default: // no one listens, or many wake-ups are already on their way
	}
}

// withLocalListener has River listen to this process in place of the database.
// River's imitation of NOTIFY on SQLite costs a write and 50 ms for each job, and a pooler cannot pass LISTEN on.
func (s *Store) withLocalListener(driver riverdriver.Driver[*sql.Tx]) riverdriver.Driver[*sql.Tx] {
	s.wakeUps = make(chan string, 256)
	return localDriver{Driver: driver, wakeUps: (<-chan string)(s.wakeUps)}
}

type localDriver struct {
	riverdriver.Driver[*sql.Tx]
	wakeUps localListener
}

func (localDriver) SupportsListener() bool     { return true }
func (localDriver) SupportsListenNotify() bool { return false }

func (d localDriver) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener {
	return d.wakeUps
}

// localListener is a River listener with no connection to keep.
type localListener <-chan string

func (l localListener) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	select {
	case queue := <-l:
		return &riverdriver.Notification{Topic: insertTopic, Payload: insertPayload(queue)}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (localListener) Connect(context.Context) error          { return nil }
func (localListener) Close(context.Context) error            { return nil }
func (localListener) Ping(context.Context) error             { return nil }
func (localListener) Listen(context.Context, string) error   { return nil }
func (localListener) Unlisten(context.Context, string) error { return nil }
func (localListener) Schema() string                         { return "" }
func (localListener) SetAfterConnectExec(string)             {}
