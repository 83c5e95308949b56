package intake

import (
	"errors"
	"hash/crc32"
	"io"
)

// checked holds a member to the size and checksum that its container states.
type checked struct {
	io.Reader
	left      int64
	sum, want uint32
	hasCRC    bool
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.left -= int64(n)
	c.sum = crc32.Update(c.sum, crc32.IEEETable, p[:n])
	ended := errors.Is(err, io.EOF)
	if c.left < 0 || ended && (c.left > 0 || c.hasCRC && c.sum != c.want) {
		return n, errors.New("it is damaged: its size or checksum is not the one that the archive states")
	}
	return n, err
}

// decrypted blames the password for a member that fails to decode, since a wrong one looks like damage.
type decrypted struct{ io.Reader }

func (d decrypted) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	return n, blamePassword(err)
}

func blamePassword(err error) error {
	_, refused := errors.AsType[refusal](err)
	if err != nil && !refused && !errors.Is(err, io.EOF) {
		return errPassword
	}
	return err
}

// findPassword returns the first password for which try does not fail with errPassword.
func (a *archive) findPassword(try func(string) error) (password string, err error) {
	for _, password = range a.Passwords {
		err = try(password)
		if !errors.Is(err, errPassword) {
			return password, err
		}
	}
	return a.guessPassword(try)
}
