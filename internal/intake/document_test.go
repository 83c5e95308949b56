package intake_test

import (
	"bytes"
	"compress/lzw"
	"crypto/sha256"
	"encoding/ascii85"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

// embedded is a made-up program, of a length that needs no padding in base64.
var embedded = slices.Concat([]byte("MZ\x90\x00"), kit.Bytes("embedded", 8996))

// wantEmbedded checks that a document is fully read, and gives the embedded file under a name with this ending.
func wantEmbedded(t *testing.T, what string, document []byte, name string) {
	t.Helper()
	all := walkBytes(document, intake.Options{Passwords: []string{"s3cret"}})
	found := slices.ContainsFunc(all, func(s seen) bool { return s.sum == sha256.Sum256(embedded) && strings.HasSuffix(s.name, name) })
	if !found || all[len(all)-1].status != result.OK {
		t.Errorf("%s: no member %s in %s", what, name, describeSeen(all))
	}
}

func wantStatuses(t *testing.T, what string, document []byte, want string) {
	t.Helper()
	if all := walkBytes(document, intake.Options{}); statuses(all) != want {
		t.Errorf("%s: want %s, got %s", what, want, describeSeen(all))
	}
}

func describeSeen(all []seen) (text string) {
	for _, s := range all[max(len(all)-5, 0):] {
		text += fmt.Sprintf("\n  %s %s %s", s.name, s.status, s.err)
	}
	return text
}

// madeFrom runs a program in a folder of files, and returns the file out that it makes.
func madeFrom(t testing.TB, files map[string][]byte, command ...string) []byte {
	dir := t.TempDir()
	for name, data := range files {
		kit.Write(data, dir, name)
	}
	kit.Run(t, dir, command[0], command[1:]...)
	return kit.Must(os.ReadFile(filepath.Join(dir, "out")))
}

func compoundOf(t testing.TB, streams map[string][]byte) []byte {
	var tops []string
	for name := range streams {
		top, _, _ := strings.Cut(name, "/")
		tops = append(tops, top)
	}
	slices.Sort(tops)
	return madeFrom(t, streams, append([]string{"gsf", "createole", "out"}, slices.Compact(tops)...)...)
}

func counted(data []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data...)
}

func packaged(data []byte) []byte {
	paths := []byte("\x02\x00a.exe\x00C:\\a.exe\x00\x00\x00\x03\x00")
	return slices.Concat(paths, counted([]byte("C:\\Temp\\a.exe\x00")), counted(data), counted(kit.Wide(`C:\Temp\a.exe`)))
}

func TestCompoundFiles(t *testing.T) {
	type streams = map[string][]byte
	text, native := bytes.Repeat([]byte("words "), 1000), counted(packaged(embedded))
	object := compoundOf(t, streams{"\x01Ole10Native": native})
	slides := slices.Concat([]byte("\x0f\x00\xe8\x03"), counted(text))
	compressed := append(counted(object)[:4:4], zlibOf(object)...)
	masked := bytes.Clone(embedded)
	for i := range masked {
		masked[i] ^= 0x6a
	}
	for name, content := range map[string]streams{
		"!ObjectPool/_1/a.exe": {"WordDocument": text, "ObjectPool/_1/\x01Ole10Native": native},
		"!MBD0001/a.exe":       {"Workbook": text, "MBD0001/\x01OLE10NATIVE": native},
		"!object-1!a.exe":      {"PowerPoint Document": slices.Concat(slides, []byte("\x10\x00\x11\x10"), counted(compressed))},
		"object-1!a.exe":       {"PowerPoint Document": slices.Concat([]byte("\x00\x00\x11\x10"), counted(object), slides)},
		"!Package":             {"\x01Ole": text, "Package": embedded},
		"!Extra":               {"WordDocument": text, "Extra": embedded},
		"!File_0":              {"Details": text, "File_0": masked},
		"!Any/Thing":           {"Any/Thing": embedded},
	} {
		wantEmbedded(t, name, compoundOf(t, content), name)
	}
	wantEmbedded(t, "docx", madeFrom(t, streams{"word/embeddings/oleObject1.bin": object}, "sh", "-ec", "zip -qr - word >out"), ".bin!a.exe")
	wantStatuses(t, "plain", compoundOf(t, streams{"WordDocument": text, "1Table": kit.Bytes("table", 5000)}), "ok")
	wantStatuses(t, "encrypted", compoundOf(t, streams{"EncryptedPackage": kit.Bytes("locked", 5000)}), "encrypted partial")
	wantStatuses(t, "package cut short", compoundOf(t, streams{"\x01Ole10Native": native[:5000]}), "ok unreadable partial")
	wantStatuses(t, "file cut short", object[:5000], "partial")

	entry := bytes.Index(object, kit.Wide("\x01Ole10Native"))
	huge := bytes.Clone(object)
	copy(huge[entry+120:], "\xff\xff\xff\x7f")
	wantStatuses(t, "huge stream", huge, "unreadable partial")
	loop := bytes.Clone(object)
	copy(loop[entry+68:], "\x01\x00\x00\x00")
	wantStatuses(t, "entry beside itself", loop, "partial")
}

func TestMSI(t *testing.T) {
	const source = `<Wix xmlns="http://schemas.microsoft.com/wix/2006/wi">
<Product Id="*" Name="A" Language="1033" Version="1.0" Manufacturer="A" UpgradeCode="11111111-1111-1111-1111-111111111111">
<Package/><Media Id="1" Cabinet="files.cab" EmbedCab="yes"/><Binary Id="Action" SourceFile="a.exe"/>
<Directory Id="TARGETDIR" Name="SourceDir"><Component Id="C" Guid="*"><File Id="a.exe" Source="a.exe"/></Component></Directory>
<Feature Id="F"><ComponentRef Id="C"/></Feature></Product></Wix>`
	installer := madeFrom(t, map[string][]byte{"a.wxs": []byte(source), "a.exe": embedded}, "wixl", "-o", "out", "a.wxs")
	wantEmbedded(t, "cabinet", installer, "!files.cab!a.exe")
	wantEmbedded(t, "custom action", installer, "!Binary.Action")
	wantEmbedded(t, "appended", slices.Concat(installer, embedded), "!appended")
	wantStatuses(t, "no tables", installer, "ok ok ok ok")
}

func wrapped(text string, width int, separator string) string {
	return string(bytes.Join(slices.Collect(slices.Chunk([]byte(text), width)), []byte(separator)))
}

func rtfObjectData(class string, content []byte) []byte {
	return slices.Concat([]byte("\x01\x05\x00\x00\x02\x00\x00\x00"), counted([]byte(class+"\x00")), make([]byte, 8), counted(content), make([]byte, 8))
}

func TestRTF(t *testing.T) {
	object := rtfObjectData("Package", packaged(embedded))
	digits := hex.EncodeToString(object)
	for what, data := range map[string]string{
		"lines":    wrapped(strings.ToUpper(digits), 77, "\r\n\t "),
		"groups":   wrapped(digits, 101, `{\*\abc 12{34}\bin1 }}{\comment ab}\par {}`),
		"nested":   digits[:51] + "{" + digits[51:99] + "}" + digits[99:],
		"binary":   digits[:40] + fmt.Sprintf(`\bin%d %s`, len(object)-20, object[20:]),
		"compound": hex.EncodeToString(rtfObjectData("Word.Document.8", compoundOf(t, map[string][]byte{"\x01Ole10Native": counted(packaged(embedded))}))),
	} {
		wantEmbedded(t, what, []byte(`{\rtf1{\object\objemb{\*\objclass Package}{\*\objdata `+data+`}{\result 00}}}`), "!a.exe")
	}
	wantStatuses(t, "plain", []byte(`{\rtf1 It says \\objdata here {\pict\bin8 \objdata}`+digits+"}"), "ok")
	nest := walkBytes([]byte(`{\rtf1`+strings.Repeat(`{\objdata `, 50_000)), intake.Options{})
	if last := nest[len(nest)-1]; len(nest) > 10 || !strings.Contains(last.err, "overlap") {
		t.Errorf("objects within objects: %s", describeSeen(nest))
	}
}

func TestOneNote(t *testing.T) {
	section := append(kit.Must(hex.DecodeString("e4525c7b8cd8a74daeb15378d02996d3")), make([]byte, 1008)...)
	header := func(size uint64) []byte {
		guid := kit.Must(hex.DecodeString("e716e3bd65261145a4c48d4d0b7a9eac"))
		return append(binary.LittleEndian.AppendUint64(guid, size), make([]byte, 12)...)
	}
	file := slices.Concat(header(uint64(len(embedded))), embedded)
	wantEmbedded(t, "within another", slices.Concat(section, header(100), file), "!file-2")
	wantStatuses(t, "after a huge one", slices.Concat(section, header(1<<63), file), "unreadable ok partial")
	wantStatuses(t, "plain", section, "ok")
}

func TestPDFOfQpdf(t *testing.T) {
	files := map[string][]byte{"счёт.exe": embedded}
	write := func(options string) []byte {
		return madeFrom(t, files, strings.Fields("qpdf --empty --allow-weak-crypto "+options+" out")...)
	}
	const attach = "--add-attachment счёт.exe -- "
	for _, layout := range []string{"--object-streams=generate", "--object-streams=disable", "--qdf"} {
		for _, lock := range []string{"", "40", "128 --use-aes=n", "128 --use-aes=y", "128 --use-aes=y --cleartext-metadata", "256 --force-R5", "256"} {
			options := layout
			if lock != "" {
				options += " --encrypt s3cret owner " + lock + " --"
			}
			document := write(attach + options)
			wantEmbedded(t, options, document, "!счёт.exe")
			wantStatuses(t, options, write(options), "ok")
			if lock != "" {
				wantStatuses(t, options, document, "encrypted partial")
			}
		}
	}
	wantEmbedded(t, "empty password", madeFrom(t, files, "qpdf", "--empty", "--add-attachment", "счёт.exe", "--", "--encrypt", "", "owner", "256", "--", "out"), ".exe")
}

func pdfWithStream(entries string, stream []byte) []byte {
	return fmt.Appendf(nil, "%%PDF-1.7\n1 0 obj<</F(a\\056exe)/#45F 3 0 R>>endobj 3 0 obj<</F 2 0 R>>endobj\n2 0 obj<<%s>>stream\r\n%s\nendstream endobj", entries, stream)
}

func TestPDFFilters(t *testing.T) {
	var a85, codes, runs bytes.Buffer
	for w, data := range map[io.WriteCloser][]byte{ascii85.NewEncoder(&a85): zlibOf(embedded), lzw.NewWriter(&codes, lzw.MSB, 8): embedded} {
		kit.Must(w.Write(data))
		kit.Check(w.Close())
	}
	for run := range slices.Chunk(embedded, 128) {
		runs.Write(append([]byte{byte(len(run) - 1)}, run...))
	}
	for entries, stream := range map[string][]byte{
		"/Length 17":                                      embedded,
		"/Filter[/ASCII85Decode/Fl]":                      []byte(wrapped(a85.String(), 70, "\n") + "~>"),
		"/Filter/ASCIIHexDecode":                          []byte(wrapped(hex.EncodeToString(embedded), 71, " \n") + ">"),
		"/Filter/LZWDecode/DecodeParms<</EarlyChange 0>>": codes.Bytes(),
		"/Filter/RunLengthDecode":                         append(runs.Bytes(), 128),
	} {
		wantEmbedded(t, entries, pdfWithStream(entries, stream), "!a.exe")
	}
	appended := madeFrom(t, map[string][]byte{"b.exe": embedded}, "sh", "-ec", "zip -q b.zip b.exe; mv b.zip out")
	wantEmbedded(t, "zip appended", append(pdfWithStream("", []byte("note")), appended...), "!b.exe")
	longName := "%PDF-1.7\n1 0 obj(" + strings.Repeat("a", 1<<20) + ") 3 0 obj<</F 1 0 R/EF<</F 2 0 R>>>>"
	named := walkBytes([]byte(longName+strings.Repeat(" 2 0 obj<<>>stream\nendstream", 1000)), intake.Options{})
	if !strings.Contains(named[len(named)-1].err, "bomb") {
		t.Errorf("one long name for many streams: %s", describeSeen(named))
	}
	wantStatuses(t, "unknown filter", pdfWithStream("/Filter/JBIG2Decode", embedded), "unreadable partial")
	wantStatuses(t, "deep", pdfWithStream("/A"+strings.Repeat("[", 10_000), nil), "partial")
	wantStatuses(t, "overlapping", []byte("%PDF-1.7\n"+strings.Repeat("1 0 obj <", 50_000)), "partial")
	wantStatuses(t, "expanding", pdfWithStream("/N 1/First 4/Filter/Fl", zlibOf(make([]byte, 33<<20))), "ok partial") // it is also the attachment
}

func TestBase64(t *testing.T) {
	text := base64.StdEncoding.EncodeToString(embedded)
	lines := wrapped(text, 64, "\r\n")
	key := "-----BEGIN CERTIFICATE-----\n" + wrapped(base64.StdEncoding.EncodeToString(append([]byte("\x30\x82"), kit.Bytes("key", 900)...)), 64, "\n") + "\n-----END CERTIFICATE-----\n"
	picture := `<img src="data:image/png;base64,` + base64.StdEncoding.EncodeToString(append([]byte("\x89PNG\r\n\x1a\n"), kit.Bytes("picture", 900)...)) + `">`
	for what, document := range map[string]string{
		"one line":        text,
		"lines":           "\xef\xbb\xbf\n" + lines + " \n",
		"UTF-16":          "\xff\xfe" + string(kit.Wide(lines)),
		"for URLs":        base64.RawURLEncoding.EncodeToString(embedded),
		"twice":           base64.StdEncoding.EncodeToString([]byte(lines)),
		"armour":          key + "-----BEGIN CERTIFICATE-----\r\nComment: a b\r\n\r\n" + lines + "\r\n-----END CERTIFICATE-----\r\n",
		"link":            strings.Repeat(picture, 100) + `<a href='DATA:;BASE64,` + wrapped(text, 76, "\n  ") + `'>`,
		"false picture":   `<img src="data:image/png;base64,` + text + `">`,
		"escaped for URL": `<a href="data:application/octet-stream;base64,` + url.QueryEscape(lines) + `">`,
		"escaped":         `{"a": "data:a/b;base64,` + strings.NewReplacer("/", `\/`, "+", "&#x2b;").Replace(text) + `"}`,
		"in prose":        "See data:a/b;base64," + lines + "\nand other words.",
	} {
		wantEmbedded(t, what, []byte(document), "!base64-1")
	}
	for what, document := range map[string]string{
		"certificates": strings.Repeat(key, 20),
		"pictures":     strings.Repeat(picture, 100),
		"words":        strings.Repeat("TVprogramme\n", 100),
		"noise":        base64.StdEncoding.EncodeToString(kit.Bytes("noise", 5000)),
	} {
		wantStatuses(t, what, []byte(document), "ok")
	}
}

func FuzzDocuments(f *testing.F) {
	small := embedded[:100]
	f.Add(compoundOf(f, map[string][]byte{"\x01Ole10Native": counted(packaged(small)), "PowerPoint Document": []byte("\x00\x00\x11\x10\x01\x00\x00\x00a")}))
	f.Add([]byte(`{\rtf1{\objdata ` + hex.EncodeToString(rtfObjectData("Package", packaged(small))) + `{\*\a\bin1 a}\'00}}`))
	f.Add(pdfWithStream("/Filter[/RL/AHx]/Length 3 0 R", []byte("\x0141\xff4")))
	f.Add(pdfWithStream("/N 1/First 4", []byte("1 0 <</EF<</F 2 0 R>>/UF<feff0041>>>")))
	f.Add(append(pdfWithStream("", small), "trailer<</ID[(a)]/Encrypt<</V 4/R 4/U()/O()/StmF/A/CF<</A<</CFM/AESV2>>>>>>>>"...))
	f.Add([]byte("-----BEGIN A-----\nTVoA\n'data:a/b;base64,%2B&#43;\\/" + base64.StdEncoding.EncodeToString(small)))
	f.Fuzz(func(t *testing.T, document []byte) {
		for _, s := range walkBytes(document, intake.Options{Limits: intake.Limits{Expanded: 1 << 20, Members: 100}}) {
			if strings.Contains(s.err, "runtime error") {
				t.Fatal(s.err)
			}
		}
	})
}
