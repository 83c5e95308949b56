package result

// Similar lists the known samples that are most like a file.
type Similar struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256,omitempty"`
	// Matches has the most similar first.
	Matches []SimilarSample `json:"matches"`
	// Error says why the file, or a part of it, could not be read.
	Error string `json:"error,omitempty"`
}

// SimilarSample is a known sample, and what a file shares with it. Its label is empty if it has none.
type SimilarSample struct {
	KnownSample
	// Path is given for a sample of a folder, and not for one of a model.
	Path string `json:"path,omitempty"`
	// Strings holds a few words that both have, and that are not common in harmless programs.
	Strings []string `json:"strings"`
}
