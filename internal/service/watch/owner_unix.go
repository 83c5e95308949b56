//go:build unix

package watch

import (
	"io/fs"
	"syscall"
)

func owner(info fs.FileInfo) (user, group int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
