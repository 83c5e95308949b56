package intake

import "archive/zip"

// zipIsUTF8 is the flag of an entry whose name is in UTF-8.
const zipIsUTF8 = 0x800

// zipName returns an entry's name, read in the code page that the user named.
func (a *archive) zipName(h *zip.FileHeader) string {
	if a.ZipEncoding == nil || h.Flags&zipIsUTF8 != 0 {
		return h.Name
	}
	name, err := a.ZipEncoding.NewDecoder().String(h.Name)
	if err != nil {
		return h.Name
	}
	return name
}

// zipPasswords returns a password as it was given, and in the user's code page if that differs.
func (a *archive) zipPasswords(password string) []string {
	if a.ZipEncoding == nil {
		return []string{password}
	}
	encoded, err := a.ZipEncoding.NewEncoder().String(password)
	if err != nil || encoded == password {
		return []string{password}
	}
	return []string{password, encoded}
}
