// Package progress lets long jobs say how they are getting on, without printing.
package progress

import "fmt"

// Reporter receives notes and steps. The zero value discards them.
type Reporter struct {
	// OnNote gets a sentence worth keeping in a log.
	OnNote func(text string)
	// OnStep gets the state of a task. A total of 0 means that it is not known.
	OnStep func(task string, done, total int)
}

// Notef reports a sentence.
func (r Reporter) Notef(format string, args ...any) {
	if r.OnNote != nil {
		r.OnNote(fmt.Sprintf(format, args...))
	}
}

// Step reports the state of a task.
func (r Reporter) Step(task string, done, total int) {
	if r.OnStep != nil {
		r.OnStep(task, done, total)
	}
}
