package intake

// rockRidge is what the Rock Ridge entries of a folder record add to it.
type rockRidge struct {
	name string
	// A folder that lies too deep for ISO 9660 is moved, and leaves behind a record with its offset.
	moved   bool
	movedTo int64
}

// rockRidge reads a record's entries, and claims those that did not fit in it.
func (d *disc) rockRidge(entries []byte) (rock rockRidge, err error) {
	const maxAreas, pointerSize = 8, 28
	_, next := rock.read(entries)
	for areas := 0; areas < maxAreas && len(next) >= pointerSize; areas++ {
		start := int64(le.Uint32(next[4:]))*sectorSize + int64(le.Uint32(next[12:]))
		area := peek(d.data, start, int(min(le.Uint32(next[20:]), sectorSize)))
		if err := d.Step(); err != nil { // many records can point to one area
			return rock, err
		}
		var length int
		length, next = rock.read(area)
		d.claim(start, start+int64(length))
	}
	return rock, nil
}

// read returns the length of the entries that p starts with, and the one among them that points to more.
func (r *rockRidge) read(p []byte) (length int, continuation []byte) {
	for len(p) >= 4 && p[2] >= 4 && int(p[2]) <= len(p) && p[3] == 1 { // a tag of two letters, a length and a version
		entry := p[:p[2]]
		switch tag := string(entry[:2]); {
		case tag == "CE":
			continuation = entry
		case tag == "NM" && len(entry) > 5:
			r.name += string(entry[5:])
		case tag == "RE":
			r.moved = true
		case tag == "CL" && len(entry) >= 8:
			r.movedTo = int64(le.Uint32(entry[4:])) * sectorSize
		}
		length += len(entry)
		p = p[len(entry):]
	}
	return length, continuation
}
