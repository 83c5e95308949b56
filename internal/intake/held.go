package intake

import "slices"

// Some members are looked into only when the listing has ended: a volume of a split archive, whose siblings
// may be still to come, and a container whose decompressor needs the memory that this one's holds.

// maxHeld bounds the held members, each of which may have a temporary file open.
const maxHeld = maxVolumes

type heldMember struct {
	name string
	file *File
	// messages are those that were open, whose words may be its password.
	messages []func() []string
}

// hold keeps a member for [archive.yieldHeld], and reports whether it did.
func (a *archive) hold(name string, f *File) bool {
	if a.listed || f.Err != nil || f.data == nil || len(a.held) >= min(maxHeld, a.budget.members) {
		return false
	}
	isNested := a.holdsContainers && recognise(peek(f.data, 0, startSize), f.Untimed()) != nil
	if !isNested && !mayBeVolume(name, f.Untimed()) {
		return false
	}
	a.heldBytes += f.Size
	if s, ok := f.data.(*spool); ok && a.heldBytes > spoolMemory>>a.file.Depth {
		if err := s.evict(); err != nil {
			return false // it is still whole, and is yielded at once
		}
	}
	a.held = append(a.held, heldMember{name, f, slices.Clone(a.budget.guesses.messages)})
	return true
}

func (a *archive) yieldHeld() error {
	a.listed = true
	if len(a.held) == 0 || a.budget.stop != nil {
		return a.budget.stop
	}
	siblings := newVolumeFolder(func(name string) *File {
		i := slices.IndexFunc(a.held, func(m heldMember) bool { return m.name == name })
		if i < 0 {
			return nil
		}
		return &File{data: a.held[i].file.data, Size: a.held[i].file.Size} // closing it leaves the member open
	})
	open := a.budget.guesses.messages
	defer func() { a.budget.guesses.messages = open }()
	for len(a.held) > 0 {
		m := a.held[0]
		a.held = a.held[1:]
		a.budget.guesses.messages = m.messages
		if !slices.ContainsFunc(a.held, func(other heldMember) bool { return other.name == m.name }) {
			m.file.siblings, m.file.siblingName = siblings, m.name
		} else {
			delete(siblings.read, m.name) // it is not known which of the namesakes was read
		}
		if err := a.yieldMember(m.name, m.file); err != nil {
			return err
		}
	}
	return nil
}

func (a *archive) closeHeld() {
	for _, m := range a.held {
		m.file.Close()
	}
}
