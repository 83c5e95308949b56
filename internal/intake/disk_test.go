package intake_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/nest"
	"github.com/malkin-project/malkin/result"
)

const longName = "sub/Lång name of a program.exe"

// diskImage runs a shell script beside the folder in, which holds longName and b.txt, and returns the file out that it makes.
func diskImage(t testing.TB, script string) []byte {
	for _, program := range []string{"gcab", "mkfs.vfat", "mcopy", "mkudffs", "genisoimage", "xorriso", "qemu-img", "sfdisk", "makensis", "mksquashfs", "mke2fs", "arj", "compress"} {
		if strings.Contains(script, program) {
			if _, err := exec.LookPath(program); err != nil {
				kit.Missing(t, program)
			}
		}
	}
	dir := t.TempDir()
	kit.Write(content, dir, "in", longName)
	kit.Write([]byte(strings.Repeat("read me ", 20)), dir, "in", "b.txt")
	kit.Run(t, dir, "env", "LC_ALL=C.UTF-8", "MTOOLS_SKIP_CHECK=1", "sh", "-ec", script)
	return kit.Must(os.ReadFile(filepath.Join(dir, "out")))
}

const (
	floppy = "mkfs.vfat -C out 720; mcopy -s -i out in/* ::"
	// inPartition fills the partition that starts at 1 MiB.
	inPartition = "mkfs.vfat --offset 2048 out 2048; mcopy -s -i out@@1M in/* ::"
	mbrDisk     = "truncate -s 4M out; echo 2048,4096,c | sfdisk -q out; " + inPartition
	gptDisk     = "truncate -s 4M out; echo 2048,4096 | sfdisk -q -X gpt out; " + inPartition
	dynamicVHD  = "; qemu-img convert -f raw -O vpc out vhd; mv vhd out"
	fixedVHD    = "; qemu-img convert -f raw -O vpc -o subformat=fixed out vhd; mv vhd out"
	bridgedUDF  = "genisoimage -quiet -no-pad -input-charset utf-8 -udf -J -o out in"
)

func hasContent(s seen) bool { return s.sum == sha256.Sum256(content) }

func TestDisksAndCabinetsOfRealProgramsGiveTheirFiles(t *testing.T) {
	for _, c := range []struct{ script, name string }{
		{"cd in; gcab -c ../out b.txt sub", longName},
		{"cd in; gcab -cz ../out sub b.txt", longName},
		{floppy, longName},
		{"mkfs.vfat -F 16 -s 1 -n LABEL -C out 4000; mcopy -s -i out in/* ::", longName},
		{"mkfs.vfat -F 32 -C out 34000; mcopy -s -i out in/* ::", longName},
		{"mkfs.vfat -S 4096 -f 1 -C out 2000; mcopy -s -i out in/* ::", longName},
		// The program fills the gap that a deleted file left, and goes on after b.txt.
		{"mkfs.vfat -C out 720; mcopy -i out in/b.txt ::gap; mcopy -i out in/b.txt ::; mdel -i out ::gap; mcopy -i out in/sub/* ::a.exe", "a.exe"},
		{mbrDisk, "partition-1/" + longName},
		{gptDisk, "partition-1/" + longName},
		{"truncate -s 4M out; printf '63,,5\\n2048,4096,c\\n' | sfdisk -q out; " + inPartition, "partition-1/" + longName},
		{floppy + dynamicVHD, longName},
		{floppy + fixedVHD, longName},
		{mbrDisk + fixedVHD, "partition-1/" + longName},
		{gptDisk + "; truncate -s 100G out" + dynamicVHD, "partition-1/" + longName},
		{bridgedUDF, longName},
		{"genisoimage -quiet -input-charset utf-8 -udf -o out in", longName}, // only UDF has the long name
		{"genisoimage -quiet -input-charset utf-8 -R -o out in", longName},
		{"xorriso -outdev out -map in /", longName},
		{"mkdir -p deep/1/2/3/4/5/6/7/8; mv in/* deep/1/2/3/4/5/6/7/8; genisoimage -quiet -input-charset utf-8 -R -o out deep", "1/2/3/4/5/6/7/8/" + longName},
	} {
		all := walkBytes(diskImage(t, c.script), intake.Options{})
		found := slices.IndexFunc(all, hasContent)
		if statuses(all) != "ok ok ok" || found < 0 || all[found].name != "in!"+c.name {
			t.Errorf("%s: %q", c.script, lastResults(all))
		}
	}
}

func lastResults(all []seen) (lines []string) {
	for _, s := range all[max(len(all)-8, 0):] {
		lines = append(lines, fmt.Sprintf("%.80s: %s (%s)", s.name, s.status, s.err))
	}
	return lines
}

func TestAnEmptyUDFVolumeIsAllStructure(t *testing.T) {
	for _, options := range []string{"-b 512", "-b 2048 -m dvd", "-b 4096 -r 1.02", "-b 1024 --ad=short --noefe", "--space=unalloctable --ad=long", "--bootarea=mbr"} {
		if all := walkBytes(diskImage(t, "truncate -s 4M out; mkudffs "+options+" out"), intake.Options{}); statuses(all) != "ok" {
			t.Errorf("%s: %q", options, lastResults(all))
		}
	}
}

func TestAFileOfSeveralExtentsIsOneMember(t *testing.T) {
	const rootAt, flagsAt, moreExtents = 18 * 2048, 25, 0x80
	disc := nest.ISO(nest.Member{Name: "A", Data: content[:4096]}, nest.Member{Name: "A", Data: content[4096:]})
	disc[rootAt+flagsAt] = moreExtents
	if all := walkBytes(disc, intake.Options{}); statuses(all) != "ok ok" || !hasContent(all[0]) {
		t.Errorf("%q", lastResults(all))
	}
}

func TestFreeSpaceIsScanned(t *testing.T) {
	deleted := floppy + "; mdeltree -i out ::sub"
	for _, script := range []string{deleted, deleted + dynamicVHD} {
		all := walkBytes(diskImage(t, script), intake.Options{})
		if !slices.ContainsFunc(all, func(s seen) bool { return strings.Contains(s.name, "bytes-at-") }) {
			t.Errorf("%s: %q", script, lastResults(all))
		}
	}
	for _, script := range []string{floppy, gptDisk, mbrDisk + fixedVHD, "truncate -s 4M out; mkudffs out"} {
		disk := diskImage(t, script)
		copy(disk[700_000:], kit.Bytes("hidden", 1000))
		if all := walkBytes(disk, intake.Options{}); all[len(all)-1].status != result.Partial {
			t.Errorf("%s: %q", script, lastResults(all))
		}
	}
}

func TestWhatIsOnlyRecognisedIsPartialAndNamed(t *testing.T) {
	const nsis = `printf 'OutFile out\nSection\nFile in/b.txt\nSectionEnd\n' >s.nsi; makensis s.nsi`
	const ext = "truncate -s 4M out; echo 2048,4096 | sfdisk -q out; mke2fs -q -E offset=1048576 out 2048k"
	convert := func(format string) string { return "qemu-img convert -f raw -O " + format + " in/b.txt out" }
	for _, c := range []struct{ script, name string }{
		{nsis, "NSIS"},
		{ext, "ext"},
		{ext + dynamicVHD, "ext"},
		{"mke2fs -q out 1024k" + fixedVHD, "ext"},
		{"mksquashfs in out", "squashfs"},
		{"mksquashfs in fs; cat /bin/sh fs >out", "squashfs"},
		{"ar r out in/b.txt", "ar"},
		{"echo 2.0 >debian-binary; ar r out debian-binary in/b.txt", "deb"},
		{"arj a x.arj in/b.txt; mv x.arj out", "arj"},
		{"compress <in/b.txt >out", "compress"},
		{"7z a x.wim in; mv x.wim out", "wim"},
		{convert("qcow2"), "qcow2"},
		{convert("vmdk"), "vmdk"},
		{convert("vdi"), "vdi"},
		{convert("vhdx"), "vhdx"},
	} {
		all := walkBytes(diskImage(t, c.script), intake.Options{})
		if last := all[len(all)-1]; last.status != result.Partial || !strings.Contains(last.err, " "+c.name+" format") {
			t.Errorf("%s: %q", c.script, lastResults(all))
		}
	}
}

func TestWhatAProgramCarriesIsOpenedWhereItCanBe(t *testing.T) {
	for script, want := range map[string]string{
		"tar cJf - in | cat /bin/sh - >out": "ok",
		"tar czf - in | cat /bin/sh - >out": "ok",
		`zip -r a.zip in; printf 'OutFile out\nSetCompress off\nSection\nFile a.zip\nSectionEnd\n' >s.nsi; makensis s.nsi`: "partial",
	} {
		all := walkBytes(diskImage(t, script), intake.Options{})
		if !slices.ContainsFunc(all, hasContent) || statuses(all[len(all)-1:]) != want {
			t.Errorf("%s: %q", script, lastResults(all))
		}
	}
}

func TestTextThatStartsAsAContainerIsText(t *testing.T) {
	for _, start := range []string{"LZIP is", "drpm: a", "xar! or", "hsqs", "conectix", "a -lh5- b", "Malkin **ACE**", "KDMV"} {
		if all := walkBytes([]byte(start+strings.Repeat(" word", 50)), intake.Options{}); statuses(all) != "ok" {
			t.Errorf("%s: %q", start, lastResults(all))
		}
	}
}

func TestAnEmptyLibraryHoldsNothingUnread(t *testing.T) {
	if all := walkBytes([]byte("!<arch>\n"), intake.Options{}); statuses(all) != "too_small" {
		t.Errorf("%q", lastResults(all))
	}
}

func TestExtentsThatRepeatAreRefusedUnread(t *testing.T) {
	const rootAt, recordSize, moreExtents = 18 * 2048, 36, 0x80
	disc := nest.ISO(nest.Member{Name: "A", Data: kit.Bytes("extent", 1<<20)})
	last := bytes.Clone(disc[rootAt:][:recordSize])
	disc[rootAt+25] = moreExtents
	copy(disc[rootAt:], append(bytes.Repeat(disc[rootAt:][:recordSize], 50), last...))
	if all := walkBytes(disc, intake.Options{}); statuses(all) != "partial" || !strings.Contains(all[0].err, "bomb") {
		t.Errorf("%q", lastResults(all))
	}
}

func TestDamagedDisksAreNeverOK(t *testing.T) {
	le, be := binary.LittleEndian, binary.BigEndian
	half := func(data []byte) []byte { return data[:len(data)/3] }
	for name, c := range map[string]struct {
		script string
		damage func([]byte) []byte
		want   string
	}{
		"short cabinet": {"cd in; gcab -cz ../out sub b.txt", half, "cut short"},
		"short FAT":     {floppy, half, "unexpected EOF"},
		"cabinet's checksum": {"cd in; gcab -c ../out sub b.txt", func(data []byte) []byte {
			data[1000]++
			return data
		}, "checksum"},
		"Quantum": {"cd in; gcab -c ../out sub", func(data []byte) []byte {
			data[42] = 2
			return data
		}, "Quantum"},
		"chain that loops": {floppy, func(data []byte) []byte {
			copy(data[512+15:], "\x0a\xa0\x00") // clusters 10 and 11 lead to 10
			return data
		}, "loops"},
		"folder inside itself": {floppy, func(data []byte) []byte {
			copy(data[bytes.Index(data, []byte(".          \x10")):], "SELF")
			return data
		}, "loops"},
		"huge file": {bridgedUDF, func(data []byte) []byte {
			return bytes.ReplaceAll(data, le.AppendUint64(nil, uint64(len(content))), le.AppendUint64(nil, 1<<60))
		}, "longer than its extents"},
		"repeated blocks": {floppy + "; truncate -s 1G out" + dynamicVHD, func(data []byte) []byte {
			table := data[be.Uint64(data[512+16:]):]
			copy(table, bytes.Repeat(table[:4], 500))
			return data
		}, "more blocks than it holds"},
	} {
		all := walkBytes(c.damage(diskImage(t, c.script)), intake.Options{})
		if all[len(all)-1].status != result.Partial || !strings.Contains(fmt.Sprint(all), c.want) {
			t.Errorf("%s: %q", name, lastResults(all))
		}
	}
}

// FuzzDisks changes a few bytes of real images, which are too large and too empty to be mutated whole.
func FuzzDisks(f *testing.F) {
	var images [][]byte
	var used [][]int // the offsets near bytes that are not zero
	const small = "echo MZ >'in/" + longName + "'; "
	for i, script := range []string{
		"cd in; gcab -cz ../out sub b.txt", floppy, gptDisk, mbrDisk + dynamicVHD, bridgedUDF, "truncate -s 1M out; mkudffs out", "xorriso -outdev out -map in /",
	} {
		data := diskImage(f, small+script)
		var offsets []int
		for at := 0; at+16 <= len(data); at += 16 {
			if !bytes.Equal(data[at:at+16], make([]byte, 16)) {
				offsets = append(offsets, at)
			}
		}
		images = append(images, data)
		used = append(used, offsets)
		f.Add(uint8(i), []byte{1, 0, 3, 0xff})
	}
	f.Fuzz(func(t *testing.T, which uint8, changes []byte) {
		i := int(which) % len(images)
		data := bytes.Clone(images[i])
		for ; len(changes) >= 4; changes = changes[4:] {
			at := used[i][int(binary.LittleEndian.Uint16(changes))%len(used[i])]
			data[at+int(changes[2]%16)] = changes[3]
		}
		all := walkBytes(data, intake.Options{Limits: intake.Limits{Expanded: 1 << 20, Members: 100}})
		if strings.Contains(fmt.Sprint(all), "runtime error") {
			t.Errorf("%q", lastResults(all))
		}
	})
}
