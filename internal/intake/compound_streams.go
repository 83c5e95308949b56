package intake

import (
	"io"
	"strings"

	"github.com/malkin-project/malkin/internal/view"
)

// eachStream lists a compound file that is a thing in its own right: what visit does not yield is classified with the file's own bytes.
func (a *archive) eachStream(visit func(compoundStream) error) error {
	a.claimDocument()
	c, err := openCompound(a.data)
	if err != nil {
		return err
	}
	for _, s := range c.streams {
		if err := a.ctx.Err(); err != nil {
			return err
		}
		if err := visit(s); err != nil {
			return err
		}
	}
	return a.afterCompound(c)
}

// afterCompound yields a file that has been appended to a compound file.
func (a *archive) afterCompound(c *compoundFile) error {
	for _, s := range c.streams {
		if r, err := s.open(); err == nil {
			_, _ = io.Copy(io.Discard, r) // only to learn where the last stream ends
		}
	}
	const sectorSize = 512
	end := (c.source.end + sectorSize - 1) / sectorSize * sectorSize
	start, err := search(a.data, end, 0, indexUsed)
	if err != nil || !startsFile(from(a.data, start)) {
		return err
	}
	return a.yieldSection("appended", from(a.data, start))
}

// indexUsed finds the first byte that is neither padding nor the unused end of an allocation table.
func indexUsed(p []byte) int {
	for i, b := range p {
		if b != 0 && b != 0xff {
			return i
		}
	}
	return -1
}

// holdsFile reports whether a stream starts as a program or a container does, or cannot be read.
func (s compoundStream) holdsFile() bool {
	return s.entry == nil || s.size >= minContainer && startsFile(Literal(s.start(blockSize)))
}

// isProperties reports the streams that give a file's title, author and signature.
func (s compoundStream) isProperties() bool { return s.entry != nil && s.entry.Initial == 5 }

// listCompound yields the streams of a compound file of no known kind.
func listCompound(a *archive) error {
	return a.eachStream(func(s compoundStream) error {
		if (s.size < view.MinSize || s.isProperties()) && !s.holdsFile() {
			return nil
		}
		return a.member(s.path(), s.size, s.open)
	})
}

// listQuarantine yields what McAfee's scanner has put into a .bup file, where each byte is masked with one constant.
func listQuarantine(a *archive) error {
	return a.eachStream(func(s compoundStream) error {
		if s.holdsFile() {
			return a.member(s.path(), s.size, s.open)
		}
		if strings.EqualFold(s.name, "Details") {
			return nil
		}
		return a.member(s.path(), s.size, func() (io.Reader, error) {
			r, err := s.open()
			return bupUnmasker{r}, err
		})
	})
}

type bupUnmasker struct{ io.Reader }

func (u bupUnmasker) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	for i := range p[:n] {
		p[i] ^= 0x6a
	}
	return n, err
}
