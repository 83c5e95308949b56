package intake

// A document is a container only if something is embedded in it, so its format's matches function looks for that.

// claimDocument leaves whatever is not yielded to be classified with the file's own bytes.
func (a *archive) claimDocument() {
	a.file.Package = true
	a.claimAll()
}

// alsoCarried yields the archives that lie in a document as they might in any other carrier.
func (a *archive) alsoCarried() error {
	if f := recogniseCarrier(a.file.Start, a.data); f != nil && f.name == "carrier" {
		return f.list(a)
	}
	return nil
}

// checkOverlap refuses a document whose objects, which have taken so many of its bytes until now, lie many deep within each other.
func (a *archive) checkOverlap(taken int64) error {
	if taken > 4*a.data.Size() {
		return tooLarge("its objects overlap, as a bomb's do; the remaining ones were skipped")
	}
	return nil
}
