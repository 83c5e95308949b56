package dataset

import (
	"archive/zip"
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	kit "github.com/malkin-project/malkin/internal/testkit"
)

// withHashes fills in {sha256 a}, {SHA1 a} and the like, for the files that tree makes.
func withHashes(text string) string {
	for _, name := range []string{"a", "b", "c", "d", "gone"} {
		data := kit.Bytes(name, 2048)
		text = strings.NewReplacer(
			"{sha256 "+name+"}", fmt.Sprintf("%x", sha256.Sum256(data)),
			"{SHA1 "+name+"}", fmt.Sprintf("%X", sha1.Sum(data)),
			"{md5 "+name+"}", fmt.Sprintf("%x", md5.Sum(data)),
		).Replace(text)
	}
	return text
}

// outcome is a set's classes with the counts of its label file, or the error.
func outcome(t *testing.T, path string, o LabelOptions) string {
	s, err := Load(t.Context(), []string{path}, Options{Labels: o})
	if err != nil {
		return err.Error()
	}
	text := census(s)
	for _, r := range s.LabelFiles {
		text += fmt.Sprintf(", no family %d, no row %d, no file %d", r.NoFamily, r.NoRow, r.NoFile)
	}
	return text
}

func TestExportsGiveTheirFamilies(t *testing.T) {
	const twoFamilies = "files [Alpha:1 Beta:1] 0, no family 1, no row 1, no file 0"
	const withBenign = "files [Alpha:1 Beta:1 benign:1] 0, no family 1, no row 0, no file 0"
	for _, c := range []struct {
		name, text, want string
		options          LabelOptions
	}{
		{name: "full.csv", want: "[Alpha:1 Beta:1] 0, no family 1, no row 1, no file 1", text: `####
# A dump #
#
# "first_seen_utc","sha256_hash","file_name","signature","clamav"
"2024-01-01 00:00:00", "{sha256 a}", "say "hi".exe", "Alpha", "n/a"
"2024-01-01 00:00:00", "{sha256 b}", "x.exe", "Beta", "n/a"
"2024-01-01 00:00:00", "{sha256 c}", "x.exe", "n/a", "n/a"
"2024-01-01 00:00:00", "{sha256 gone}", "d", "Gamma", "n/a"
####
# Number of entries: 4
`},
		{name: "out", want: twoFamilies, text: "{md5 a}\tAlpha\n{md5 b}\tBeta\t1\n{md5 c}\tSINGLETON:{md5 c}\n"},
		{name: "tags.txt", want: twoFamilies, text: "{SHA1 a}\t52\tCLASS:worm|9,FAM:Alpha|4,FAM:Beta|2\n{SHA1 b}\t7\tUNK:Beta|2\n{SHA1 c}\t-\t[]\n"},
		{name: "x.verbose", want: twoFamilies, text: "{md5 a}\t[(u'Alpha', 9), (u'Beta', 2)]\n{md5 b}\t[('Beta', 2)]\n{md5 c}\t[]\n"},
		{name: "old.tsv", want: "do not say which is a family", text: "{md5 a}\t52\twindows|9,alpha|4\n"},
		{name: "ember.csv", want: withBenign, text: ",sha256,label,avclass\n0,{sha256 a},1,Alpha\n1,{sha256 b},1.0,Beta\n2,{sha256 c},0,\n3,{sha256 d},-1,Alpha\n"},
		{name: "train_features_0.jsonl", want: withBenign, text: `{"sha256":"{sha256 c}","label":0,"avclass":null,"histogram":[1]}
{"sha256":"{sha256 a}","label":1,"avclass":"Alpha"}
{"sha256":"{sha256 b}","label":1,"avclass":"Beta"}
{"sha256":"{sha256 d}","label":-1}`},
		{name: "bodmas.csv", want: withBenign, text: "sha,timestamp,family\n{sha256 a},2020-01-01 08:00:00+00:00,Alpha\n{sha256 b},,Beta\n{sha256 c},,\n{sha256 d},,unknown\n"},
		{name: "numbers.csv", want: twoFamilies, text: "id,md5,label,family\n1,{md5 a},0,Alpha\n2,{md5 b},1,Beta\n3,{md5 c},1,None\n"},
		{name: "stale.csv", want: twoFamilies, text: "name,md5,family\nx,{md5 a},Alpha\nx,{md5 b},Beta\nd,{md5 c},\n"},
		{name: "two.csv", want: `column "family" or "label"`, text: "md5,label,family\n{md5 a},trojan,Alpha\n{md5 b},worm,Beta\n"},
		{name: "two.csv", want: "[trojan:1 worm:1]", text: "md5,label,family\n{md5 a},trojan,Alpha\n{md5 b},worm,Beta\n", options: LabelOptions{LabelColumn: "Label"}},
		{name: "odd.csv", want: "[Alpha:1]", text: "Summe,Stamm\n{md5 a},Alpha\n", options: LabelOptions{FileColumn: "summe", LabelColumn: "stamm"}},
		{name: "odd.csv", want: `no column "kin", only md5, family`, text: "md5,family\n{md5 a},Alpha\n", options: LabelOptions{LabelColumn: "kin"}},
		{name: "twice.csv", want: `is "Beta" here, but "Alpha" on line 2`, text: "md5,family\n{md5 a},Alpha\n{md5 a},Beta\n"},
		{name: "other.csv", want: "no hash in other.csv matches", text: "md5,family\n{md5 gone},Alpha\n"},
	} {
		dir := tree(t, "a b c d")
		file := kit.Write([]byte(withHashes(c.text)), dir, c.name)
		for _, path := range []string{dir, file} {
			if got := outcome(t, path, c.options); !strings.Contains(got, c.want) {
				t.Errorf("%s, naming %s: got %s, want %s", c.name, filepath.Base(path), got, c.want)
			}
		}
	}
}

func TestHashesFindFilesWhereverTheyLie(t *testing.T) {
	for _, script := range []string{
		"mkdir 01 02; mv a 01/x; mv b c 02",
		"for f in a b c; do zip -qm -P infected $f$f.zip $f; done",
		"zip -qm x.zip a b; mv x.zip x; gzip c; mv c.gz y",
		"gzip a; zip -qm all.zip a.gz b c",
		withHashes("echo >>a; mv a {md5 a}.exe"),
	} {
		dir := tree(t, "a b c")
		kit.Run(t, dir, "sh", "-ec", script)
		file := kit.Write([]byte(withHashes("hash,family\n{md5 a},Alpha\n{SHA1 b},Beta\n{sha256 c},Beta\n")), dir, "labels.csv")
		check := func(paths ...string) {
			for _, path := range paths {
				if got := outcome(t, path, LabelOptions{}); got != "files [Alpha:1 Beta:2] 0, no family 0, no row 0, no file 0" {
					t.Errorf("%s, naming %s: %s", script, filepath.Base(path), got)
				}
			}
		}
		check(dir, file)
		kit.Run(t, dir, "zip", "-qm", "labels.csv.zip", "labels.csv")
		check(dir, file+".zip")
	}
}

func TestAPlainWrapperStandsForItsContent(t *testing.T) {
	dir := tree(t, "A/a A/b B/c")
	want := fmt.Sprint(digests(load(dir)))
	kit.Run(t, dir, "sh", "-ec", `for f in A/a A/b B/c; do gzip $f; mv $f.gz $f; done; printf 'path,label\nset/A/a,A\nset/A/b,A\nset/B/c,B\n' >../labels.csv`)
	for _, path := range []string{dir, filepath.Join(dir, "..", "labels.csv"), render(t, dir)} {
		if s := load(path); fmt.Sprint(digests(s)) != want || len(s.Classes) != 2 {
			t.Errorf("%s: %s, %v", path, census(s), s.Unreadable)
		}
	}
	if got := census(load(filepath.Join(dir, "A"))); got != "files [A:2] 0" {
		t.Error(got)
	}
}

func TestSeveralLabelFilesInAFolder(t *testing.T) {
	dir := tree(t, "a b")
	kit.Write([]byte(withHashes("md5,family\n{md5 a},Alpha\n{md5 b},Beta\n")), dir, "one.csv")
	kit.Write([]byte(withHashes("md5,category\n{md5 a},worm\n{md5 b},worm\n")), dir, "kinds.csv")
	if got := outcome(t, dir, LabelOptions{}); !strings.Contains(got, "[Alpha:1 Beta:1]") {
		t.Error(got)
	}
	kit.Write([]byte("path,family\na,Gamma\n"), dir, "two.csv")
	if got := outcome(t, dir, LabelOptions{}); !strings.Contains(got, `one.csv" or "`) {
		t.Error(got)
	}
}

// workbook makes a sheet of each name and text, in which commas part the cells.
func workbook(sheets ...string) []byte {
	book := excelize.NewFile()
	for i := 0; i < len(sheets); i += 2 {
		kit.Must(book.NewSheet(sheets[i]))
		for n, line := range strings.Split(withHashes(sheets[i+1]), "\n") {
			cells := strings.Split(line, ",")
			kit.Check(book.SetSheetRow(sheets[i], fmt.Sprint("B", n+2), &cells))
		}
	}
	return kit.Must(book.WriteToBuffer()).Bytes()
}

func TestWorkbooks(t *testing.T) {
	const march = "Samples of March\n\nMD5,Family,First seen\n{md5 a},Alpha,45322\n{md5 b},Beta"
	dir := tree(t, "a b")
	file := kit.Write(workbook("Totals", "Family,Count\nAlpha,1", "March", march), dir, "Book1.xlsx")
	for _, path := range []string{dir, file} {
		s := load(path)
		if census(s) != "files [Alpha:1 Beta:1] 0" || s.Samples[0].Date.Format("2006-01-02") != "2024-01-31" {
			t.Errorf("%s: %s, %v", path, census(s), s.Samples[0].Date)
		}
	}
	kit.Write(workbook("March", march, "April", "md5,family\n{md5 a},Gamma"), dir, "Book1.xlsx")
	for sheet, want := range map[string]string{"": `sheet "March" or "April"`, "april": "[Gamma:1]", "May": `no sheet "May"`} {
		if got := outcome(t, file, LabelOptions{Sheet: sheet}); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", sheet, got, want)
		}
	}
}

func TestAWorkbookThatLabelsNothingIsASample(t *testing.T) {
	dir := tree(t, "A/a B/b")
	kit.Write(workbook("Stock", "name,category\napple,fruit"), dir, "B", "stock.xlsx")
	if got := census(load(dir)) + census(load(filepath.Join(dir, "B"))); got != "files [A:1 B:2] 0files [B:2] 0" {
		t.Error(got)
	}
}

func TestAHugeWorkbookIsRefused(t *testing.T) {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	kit.Must(w.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", UncompressedSize64: 1 << 30}))
	kit.Check(w.Close())
	if got := outcome(t, kit.Write(b.Bytes(), t.TempDir(), "labels.xlsx"), LabelOptions{}); !strings.Contains(got, "limit of 128 MiB") {
		t.Error(got)
	}
}

func TestVendorFamily(t *testing.T) {
	for want, labels := range map[string][]string{
		"Alpha": {
			"Trojan:Win32/Alpha.A!MTB", "PWS:MSIL/Alpha!rfn", "HEUR:Trojan-Spy.MSIL.Alpha.gen", "not-a-virus:AdWare.Win32.Alpha.a",
			"a variant of Win32/TrojanDownloader.Alpha.AB", "Win.Trojan.Alpha-123-0", "W32/Alpha.A!tr", "Gen:Variant.Alpha.12", "Win32:Alpha-A [Trj]",
			"Troj/Alpha-A", "TROJ_Alpha.SM", "TR/Alpha.abc", "Trojan.Alpha", "Generic.MSIL.Alpha.1F2E", "Ransom.Win32.Alpha.SM",
		},
		"": {"Trojan.GenericKD.123", "HEUR:Trojan.Win32.Generic", "Trojan.Win32.Agent.xyz", "Trojan:Win32/Agent.A"},
	} {
		for _, label := range labels {
			if got := vendorFamily(label); got != want {
				t.Errorf("%s: got %q, want %q", label, got, want)
			}
		}
	}
	for _, label := range []string{
		"Allaple.A", "Allaple.L", "Agent.FYI", "Alueron.gen!J", "C2LOP.gen!g", "Rbot!gen", "VB.AT", "Obfuscator.ACY", "Lolyda.AA1", "VBA/Hilium.A",
		"Trojan", "Trojan-Spy", "Trojan.Downloader", "Worm.A", "Poison Ivy", "unnamed-group-1", ".NET loader",
	} {
		if got := vendorFamily(label); got != label {
			t.Errorf("%s became %q", label, got)
		}
	}
}

func TestMergesAreListed(t *testing.T) {
	dir := tree(t, "a b c")
	file := kit.Write([]byte("path,label\na,Trojan:Win32/Zeus.A\nb,Zbot\nc,Allaple.A\n"), dir, "labels.csv")
	aliases := kit.Write([]byte("zeus\tWsnpoem\nwsnpoem\tZbot\n"), t.TempDir(), "aliases")
	s := kit.Must(Load(t.Context(), []string{file}, Options{Labels: LabelOptions{Aliases: aliases}}))
	if got := fmt.Sprint(s.Classes, s.Audit("").Merges); got != "[Allaple.A Zbot] [{Trojan:Win32/Zeus.A Zbot 1}]" {
		t.Error(got)
	}
	for _, o := range []Options{{Labels: LabelOptions{KeepVendorNames: true}}, {Verbatim: file}} {
		if s := kit.Must(Load(t.Context(), []string{file}, o)); s.Classes[1] != "Trojan:Win32/Zeus.A" {
			t.Error(s.Classes)
		}
	}
	if got := outcome(t, tree(t, "Zeus/a Trojan.Alpha.A/b"), LabelOptions{Aliases: aliases}); got != "files [Trojan.Alpha.A:1 Zbot:1] 0" {
		t.Error(got)
	}
	for text, want := range map[string]string{"x,y\ny,x\n": "circle", "x,y\nx,z\n": `line 2: "x" stands for "z"`} {
		kit.Check(os.WriteFile(aliases, []byte(text), 0o666))
		if got := outcome(t, file, LabelOptions{Aliases: aliases}); !strings.Contains(got, want) {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func FuzzLabelCells(f *testing.F) {
	f.Add(`{"sha256":"x","label":"Trojan:Win32/Alpha.A"}`)
	f.Add("CLASS:worm|9,FAM:alpha|4")
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := (labelReader{}).readJSONLines(strings.NewReader(text)); err == nil && len(file.rows) == 0 {
			t.Error("a label file has no rows")
		}
		if label, _ := familyInCell(text); len(vendorFamily(label)) > len(label) {
			t.Errorf("%q grew", label)
		}
	})
}
