//go:build !linux

package watch

import "os"

// beingWritten cannot be known here, so a file's stillness must do.
func beingWritten(*os.File) bool { return false }
