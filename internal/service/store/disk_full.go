package store

import (
	"errors"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// IsDiskFull reports whether a write to a file or to SQLite failed for want of room.
func IsDiskFull(err error) bool {
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok && refusal.Code() == sqlite3.SQLITE_FULL {
		return true
	}
	return errors.Is(err, syscall.ENOSPC)
}
