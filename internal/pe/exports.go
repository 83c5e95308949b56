package pe

// Exports returns up to limit of the names in the export table.
func (f *File) Exports(limit int) (names []string) {
	address := f.Directories[dirExport].Address
	at, ok := f.Offset(address)
	if address == 0 || !ok {
		return nil
	}
	directory := f.read(at, 40)
	count := int64(le.Uint32(directory[24:]))
	table, ok := f.Offset(le.Uint32(directory[32:]))
	if !ok {
		return nil
	}
	// Names that cannot be read count too, so that a damaged table takes no longer than a sound one.
	for i := range min(count, maxImports) {
		nameAddress := uint32(f.readNumber(table+4*i, 4))
		if name, _ := f.text(nameAddress, 0); name != "" && nameAddress != 0 {
			names = append(names, name)
		}
		if len(names) == limit {
			break
		}
	}
	return names
}
