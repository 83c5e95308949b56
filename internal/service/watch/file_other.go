//go:build !linux

package watch

import (
	"io/fs"
	"os"
)

// beingWritten cannot be known here, so a file's stillness must do.
func beingWritten(*os.File) bool { return false }

func changeTime(fs.FileInfo) int64 { return 0 }
