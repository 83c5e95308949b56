package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/malkin-project/malkin/internal/progress"
	"github.com/malkin-project/malkin/internal/safetext"
)

// A console shows notes and progress on standard error: a bar on a terminal, and an occasional line in a log.
type console struct {
	w     io.Writer
	quiet bool

	mu       sync.Mutex
	task     string
	bar      *progressbar.ProgressBar
	first    int // the step at which the task was first seen, which is not 0 after a resume
	began    time.Time
	lastLine time.Time
}

func (c *console) reporter() progress.Reporter {
	if c.quiet {
		return progress.Reporter{}
	}
	return progress.Reporter{OnNote: c.note, OnStep: c.step}
}

func (c *console) notef(format string, args ...any) { c.reporter().Notef(format, args...) }

func (c *console) note(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear()
	}
	fmt.Fprintln(c.w, safetext.Line(text))
}

func (c *console) step(task string, done, total int) {
	task = safetext.Line(task)
	if task != c.task || done < c.first {
		c.endBar()
		c.task, c.first, c.began, c.lastLine = task, done, time.Now(), time.Now()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.began) < time.Second/4 || done == c.first {
		return
	}
	left := ""
	if total > 0 {
		left = fmt.Sprint(", ", (time.Since(c.began) / time.Duration(done-c.first) * time.Duration(total-done)).Round(time.Second), " left")
	}
	if f, ok := c.w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		if time.Since(c.lastLine) >= 30*time.Second {
			c.lastLine = time.Now()
			count := humanize.Comma(int64(done))
			if total > 0 {
				count += " of " + humanize.Comma(int64(total))
			}
			fmt.Fprintf(c.w, "%s: %s%s\n", task, count, left)
		}
		return
	}
	if c.bar == nil {
		if total == 0 {
			total = -1
		}
		c.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(c.w), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	c.bar.Describe(task + left)
	_ = c.bar.Set(done)
}

func (c *console) endBar() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear()
	}
	c.bar, c.task = nil, ""
}
