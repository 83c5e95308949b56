package intake

import "slices"

// IsPlainWrapper reports whether a file is only a compressed or encoded form of its content, whatever it is called.
func IsPlainWrapper(f *File) bool {
	return slices.Contains([]string{"gzip", "bzip2", "xz", "zstd", "zlib", "lz4", "lzma", "lzip", "cart"}, formatName(f))
}

// IsArchive reports whether a file is in one of the general formats that samples are collected in.
func IsArchive(f *File) bool {
	return slices.Contains([]string{"zip", "7z", "rar", "tar"}, formatName(f))
}

func formatName(f *File) string {
	if format := recognise(f.Start, f.Untimed()); format != nil {
		return format.name
	}
	return ""
}
