package clamd

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
)

// Access says who may connect to a Unix socket. Its zero value leaves that to the umask.
type Access struct {
	// Group is a name or a number.
	Group string
	// Mode is 0660 if only Group is set.
	Mode os.FileMode
}

// IsSocket reports whether an address is the path of a Unix socket.
func IsSocket(address string) bool { return strings.Contains(address, "/") }

// Listen opens a TCP address or a Unix socket.
func Listen(ctx context.Context, address string, access Access) (net.Listener, error) {
	if !IsSocket(address) {
		return new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	if c, err := new(net.Dialer).DialContext(ctx, "unix", address); err == nil {
		_ = c.Close()
	} else if info, err := os.Lstat(address); err == nil && info.Mode().Type() == os.ModeSocket {
		_ = os.Remove(address) // left by a process that was killed
	}
	l, err := new(net.ListenConfig).Listen(ctx, "unix", address)
	if err != nil {
		return nil, err
	}
	if err := access.apply(address); err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

func (a Access) apply(path string) error {
	if a == (Access{}) {
		return nil
	}
	if a.Group != "" {
		id, err := groupID(a.Group)
		if err != nil {
			return fmt.Errorf("the clamd socket: %w", err)
		}
		if err := os.Chown(path, -1, id); err != nil {
			return fmt.Errorf("%w; the service's user must be in the group %s", err, a.Group)
		}
	}
	return os.Chmod(path, cmp.Or(a.Mode, 0o660))
}

func groupID(name string) (int, error) {
	if id, err := strconv.Atoi(name); err == nil {
		return id, nil
	}
	group, err := user.LookupGroup(name)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(group.Gid)
}
