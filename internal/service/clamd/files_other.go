//go:build !unix

package clamd

// readWithFiles only reads, as this system's sockets pass no descriptors.
func (c *connection) readWithFiles(p []byte) (int, error) { return c.Conn.Read(p) }
