//go:build unix

package clamd

import (
	"fmt"
	"net"
	"os"
	"syscall"
)

// maxPassedFiles bounds the descriptors that a client has passed and not yet asked about.
const maxPassedFiles = 4

// readWithFiles reads, and keeps any descriptors that come with the bytes. A plain read would drop them.
func (c *connection) readWithFiles(p []byte) (int, error) {
	socket, ok := c.Conn.(*net.UnixConn)
	if !ok {
		return c.Conn.Read(p)
	}
	control := make([]byte, syscall.CmsgSpace(4))
	n, controlSize, _, _, err := socket.ReadMsgUnix(p, control)
	if err != nil {
		return 0, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:controlSize])
	for _, message := range messages {
		descriptors, _ := syscall.ParseUnixRights(&message) // another kind of message has none
		for i, descriptor := range descriptors {
			// A second descriptor in one message must not be taken for the next command's.
			if i > 0 || len(c.files) == maxPassedFiles {
				_ = syscall.Close(descriptor)
				continue
			}
			c.files = append(c.files, os.NewFile(uintptr(descriptor), fmt.Sprintf("fd[%d]", descriptor)))
		}
	}
	return n, err
}
