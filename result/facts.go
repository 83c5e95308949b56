package result

// Facts is what can be read off a file without a model.
type Facts struct {
	// Type is a media type, found from the content.
	Type    string `json:"type"`
	SHA1    string `json:"sha1,omitempty"`
	MD5     string `json:"md5,omitempty"`
	SSDeep  string `json:"ssdeep,omitempty"`
	Imphash string `json:"imphash,omitempty"`
	// Format is "pe", "elf" or "macho" for an executable.
	Format  string `json:"format,omitempty"`
	Machine string `json:"machine,omitempty"`
	// Entry is the file offset of the entry point.
	Entry    int64     `json:"entry,omitempty"`
	DotNet   bool      `json:"dotnet,omitempty"`
	Sections []Section `json:"sections,omitempty"`
	Imports  []Import  `json:"imports,omitempty"`
	// Overlay is what follows a PE file's last section.
	Overlay *Section `json:"overlay,omitempty"`
	// Packing lists the signs that the file is packed.
	Packing []string `json:"packing,omitempty"`
}

// Section is a named range of a file.
type Section struct {
	Name   string `json:"name"`
	Offset int64  `json:"offset"`
	Size   int64  `json:"size"`
	// Entropy is in bits per byte.
	Entropy float64 `json:"entropy"`
}

// Import lists the functions taken from one library. One with only an ordinal is written "ord7".
type Import struct {
	Library   string   `json:"library"`
	Functions []string `json:"functions"`
	Delayed   bool     `json:"delayed,omitempty"`
}
