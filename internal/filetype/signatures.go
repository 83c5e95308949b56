package filetype

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

type signature struct {
	Format
	matches func(start []byte) bool
}

func container(name, subtype string, matches func([]byte) bool) signature {
	return signature{Format{Name: name, MediaType: "application/" + subtype}, matches}
}

func fileSystem(name, subtype string, matches func([]byte) bool) signature {
	return signature{Format{Name: name, MediaType: "application/" + subtype, FileSystem: true}, matches}
}

var signatures = []signature{
	container("ace", "x-ace-compressed", at(7, "**ACE**")),
	container("alz", "x-alz", at(0, "ALZ\x01")),
	container("arj", "x-arj", isARJ),
	container("asar", "x-asar", at(16, `{"files":{`)),
	container("compress", "x-compress", isCompress),
	container("egg", "x-egg", at(0, "EGGA\x00\x01")),
	container("FreeArc", "x-freearc", at(0, "ArC\x01")),
	container("lha", "x-lzh-compressed", isLHA),
	container("lrzip", "x-lrzip", at(0, "LRZI\x00")),
	container("lzop", "x-lzop", at(0, "\x89LZO\x00\r\n\x1a\n")),
	container("snappy", "x-snappy-framed", at(0, "\xff\x06\x00\x00sNaPpY")),
	container("StuffIt", "x-stuffit", at(0, "StuffIt (c)1997", "StuffIt!")),
	container("szdd", "x-ms-compress-szdd", at(0, "SZDD\x88\xf0\x27\x33", "KWAJ\x88\xf0\x27\xd1")),
	container("wim", "x-ms-wim", at(0, "MSWIM\x00\x00\x00", "WLPWM\x00\x00\x00")),
	container("zisofs", "x-zisofs", at(0, "\x37\xe4\x53\x96\xc9\xdb\xd6\x07")),
	container("zoo", "x-zoo", at(20, "\xdc\xa7\xc4\xfd")),
	container("zpaq", "x-zpaq", at(0, "7kSt\xa0\x31\x83\xd3")),

	container("NSIS", "x-nsis", at(4, "\xef\xbe\xad\xdeNullsoftInst")),
	container("Inno Setup", "x-innosetup", at(0, "idska16\x1a", "idska32\x1a", "zlb\x1a")),
	container("AutoIt", "x-autoit", at(16, "AU3!EA05", "AU3!EA06")),

	container("daa", "x-daa", at(0, "DAA\x00\x00\x00\x00\x00")),
	container("encrypted dmg", "x-apple-diskimage", at(0, "encrcdsa")),
	container("ewf", "x-ewf", at(0, "EVF\x09\r\n\xff\x00")),
	container("isz", "x-isz", at(0, "IsZ!")),
	container("qcow", "x-qemu-disk", at(0, "QFI\xfb\x00\x00\x00\x01")),
	container("qcow2", "x-qemu-disk", at(0, "QFI\xfb")),
	container("raw CD", "x-raw-cd-image", at(0, "\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x02\x00")),
	container("vdi", "x-virtualbox-vdi", at(64, "\x7f\x10\xda\xbe")),
	container("vhd", "x-vhd", at(0, "conectix")),
	container("vhdx", "x-vhdx", at(0, "vhdxfile")),
	container("vmdk", "x-vmdk", at(0, "KDMV", "COWD\x01")),

	fileSystem("APFS", "x-apfs", at(32, "NXSB")),
	fileSystem("BitLocker", "x-bitlocker", at(3, "-FVE-FS-")),
	fileSystem("cramfs", "x-cramfs", at(16, "Compressed ROMFS")),
	fileSystem("EROFS", "x-erofs", at(1024, "\xe2\xe1\xf5\xe0")),
	fileSystem("exFAT", "x-exfat", at(3, "EXFAT   ")),
	fileSystem("ext", "x-ext", isExt),
	fileSystem("HFS+", "x-hfsplus", isHFSPlus),
	fileSystem("LUKS", "x-luks", at(0, "LUKS\xba\xbe")),
	fileSystem("LVM", "x-lvm", at(512, "LABELONE")),
	fileSystem("NTFS", "x-ntfs", at(3, "NTFS    ")),
	fileSystem("ReFS", "x-refs", at(3, "ReFS\x00\x00\x00\x00")),
	fileSystem("squashfs", "vnd.squashfs", at(0, "hsqs", "sqsh")),
	fileSystem("XFS", "x-xfs", at(0, "XFSB\x00")),

	container("AhnLab quarantine", "x-quarantine", at(0, "AhnLab Inc. 2006", "AhnLab Quarantine Data File")),
	container("Avast quarantine", "x-quarantine", at(0, "-chest- ")),
	container("Avira quarantine", "x-quarantine", at(0, "AntiVir Qua")),
	container("Kaspersky quarantine", "x-quarantine", at(0, "KLQB")),
	container("Microsoft Defender quarantine", "x-quarantine", at(0, "\x0b\xad\x00\x98")),
	container("Trend Micro quarantine", "x-quarantine", at(0, "\xa9\xac\xbd\xa7")),
}

// at matches bytes that have one of the marks at the offset.
func at(offset int, marks ...string) func([]byte) bool {
	return func(start []byte) bool {
		for _, mark := range marks {
			if hasAt(start, offset, mark) {
				return true
			}
		}
		return false
	}
}

func hasAt(start []byte, offset int, mark string) bool {
	return len(start) >= offset && bytes.HasPrefix(start[offset:], []byte(mark))
}

var le = binary.LittleEndian

// isARJ checks the first header's checksum, since the mark has only two bytes.
func isARJ(start []byte) bool {
	if !hasAt(start, 0, "\x60\xea") || len(start) < 4 {
		return false
	}
	end := 4 + int(le.Uint16(start[2:]))
	return end > 4 && end+4 <= len(start) && crc32.ChecksumIEEE(start[4:end]) == le.Uint32(start[end:])
}

// isCompress checks the flags, which give the widest code, and that the first code is a literal.
func isCompress(start []byte) bool {
	if !hasAt(start, 0, "\x1f\x9d") || len(start) < 5 {
		return false
	}
	width := start[2] & 0x7f
	return width >= 9 && width <= 16 && start[4]&1 == 0
}

// isLHA looks for a method, such as "-lh5-", and a level of header.
func isLHA(start []byte) bool {
	hasMethod := (hasAt(start, 2, "-lh") || hasAt(start, 2, "-lz") || hasAt(start, 2, "-pm")) && hasAt(start, 6, "-")
	return hasMethod && len(start) > 20 && start[20] <= 3
}

// isExt checks the superblock's size of block and its revision, since the mark has only two bytes.
func isExt(start []byte) bool {
	const superblock = 1024
	if !hasAt(start, superblock+56, "\x53\xef") || len(start) < superblock+80 {
		return false
	}
	return le.Uint32(start[superblock+24:]) <= 6 && le.Uint32(start[superblock+76:]) <= 1
}

func isHFSPlus(start []byte) bool {
	return (hasAt(start, 1024, "H+\x00\x04") || hasAt(start, 1024, "HX\x00\x05")) && le.Uint64(start) == 0
}
