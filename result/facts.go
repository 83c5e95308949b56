package result

// Facts is what can be read off a file without a model.
type Facts struct {
	// Type is a media type, found from the content.
	Type    string `json:"type"`
	SHA1    string `json:"sha1,omitempty"`
	MD5     string `json:"md5,omitempty"`
	SSDeep  string `json:"ssdeep,omitempty"`
	TLSH    string `json:"tlsh,omitempty"`
	Imphash string `json:"imphash,omitempty"`
	// Format is "pe", "elf" or "macho" for an executable.
	Format  string `json:"format,omitempty"`
	Machine string `json:"machine,omitempty"`
	// Entry is the file offset of the entry point.
	Entry    int64     `json:"entry,omitempty"`
	DLL      bool      `json:"dll,omitempty"`
	DotNet   bool      `json:"dotnet,omitempty"`
	Sections []Section `json:"sections,omitempty"`
	Imports  []Import  `json:"imports,omitempty"`
	// Exports names the functions and data that the file offers to others.
	Exports []string `json:"exports,omitempty"`
	// Assembly is set for a .NET file whose metadata can be read.
	Assembly *Assembly `json:"assembly,omitempty"`
	// Overlay is what follows a PE file's last section.
	Overlay *Section `json:"overlay,omitempty"`
	// Packing lists the signs that the file is packed.
	Packing []string `json:"packing,omitempty"`
	// Shortcut is set for a Windows shortcut.
	Shortcut *Shortcut `json:"shortcut,omitempty"`
	// URLs and Addresses, which are IPv4, stand in the file as ASCII or UTF-16. They are not defanged.
	URLs      []string `json:"urls,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	// Truncated names the lists that were cut at their limit: "exports", "types", "urls" or "addresses".
	Truncated []string `json:"truncated,omitempty"`
}

// Assembly holds the names in a .NET file.
type Assembly struct {
	// Name and Version are empty for a module that is only a part of an assembly.
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	// Module is the name that the file was compiled under.
	Module string `json:"module,omitempty"`
	// Types are those that it defines, each with its namespace.
	Types []string `json:"types,omitempty"`
}

// Shortcut is what a Windows shortcut starts, and how it looks.
type Shortcut struct {
	Target           string `json:"target,omitempty"`
	Arguments        string `json:"arguments,omitempty"`
	WorkingDirectory string `json:"working_directory,omitempty"`
	Icon             string `json:"icon,omitempty"`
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
