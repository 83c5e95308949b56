package intake_test

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"mime/quotedprintable"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"

	"github.com/malkin-project/malkin/internal/intake"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/internal/testkit/nest"
)

const (
	mailTop  = "From: a@example.invalid\nSubject: Example\nMIME-Version: 1.0\n"
	envelope = "From a@example.invalid Mon Jan  1 00:00:00 2024\n"
	textPart = "Content-Type: text/plain\n\nSee the file.\n"
)

func base64Lines(data []byte) string {
	var b strings.Builder
	for line := range slices.Chunk(data, 57) {
		b.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	return b.String()
}

func attachment(data []byte) string {
	return "Content-Type: application/octet-stream; name=a.exe\nContent-Transfer-Encoding: base64\n\n" + base64Lines(data)
}

func multipart(boundary string, parts ...string) string {
	line := "\n--" + boundary
	return "Content-Type: multipart/mixed; boundary=\"" + boundary + "\"\n" + line + "\n" + strings.Join(parts, line+"\n") + line + "--\n"
}

func TestMailGivesItsAttachmentAndNothingElse(t *testing.T) {
	file := attachment(content)
	plain := mailTop + multipart("b", textPart, file)
	changed := func(from, to string) string { return strings.Replace(plain, from, to, 1) }
	var quoted strings.Builder
	w := quotedprintable.NewWriter(&quoted)
	w.Binary = true
	kit.Must(w.Write(content))
	kit.Check(w.Close())
	dir := t.TempDir()
	kit.Run(t, dir, "mpack", "-s", "Example", "-o", "out.eml", kit.Write(content, dir, "a.exe"))
	uu := string(made(t, "uuencode sub/a.exe a.exe >out.uu"))
	for name, message := range map[string]string{
		"mpack":                   string(kit.Run(t, dir, "cat", "out.eml")),
		"clamav-milter":           "From clamav-milter\n" + strings.ReplaceAll(changed("See the", "\nFrom me at 12:00\nNote: the"), "\n", "\r\n"),
		"Exim":                    "From MAILER-DAEMON Mon Jan  1 00:00:00 2024\nX-Envelope-From: <>\n" + plain,
		"an envelope in the text": envelope + changed("See the", "\n"+envelope+"To: b\n\nthe"),
		"a mailbox":               envelope + mailTop + "\nHello\n\n" + envelope + plain + "\n" + envelope + mailTop + textPart,
		"after a cut message":     envelope + mailTop + strings.TrimSuffix(multipart("c", textPart), "--c--\n") + envelope + plain,
		"batched SMTP":            "MAIL FROM:<a@example.invalid>\nRCPT TO:<b@example.invalid>\nDATA\n" + plain + ".\n",
		"a BOM and empty lines":   "\xef\xbb\xbf\r\n\n" + plain,
		"UTF-16":                  "\xff\xfe" + string(kit.Wide(plain)),
		"an odd first field":      "1-Ä/B: c\n" + plain,
		"a needless boundary":     changed("text/plain", "text/plain; boundary=x"),
		"bare CR":                 strings.ReplaceAll(plain, "\n", "\r"),
		"CR CR LF":                strings.ReplaceAll(plain, "\n", "\r\r\n"),
		"lines that are no field": changed("Subject:", "no field\nX-Ä B: c\nSubject :"),
		"no empty line":           strings.NewReplacer("\"\n\n--b", "\"\n--b", "base64\n\n", "base64\n").Replace(plain),
		"odd parameters":          changed(`; boundary="b"`, " (note);; x=1; x=2;\n\tBOUNDARY = b"),
		"a continued boundary":    strings.Replace(mailTop+multipart("bc", file), `boundary="bc"`, `boundary*0=b; boundary*1*=%63; @`, 1),
		"odd encodings":           strings.NewReplacer("plain\n", "plain; charset=x\nContent-Transfer-Encoding: 8-bit\n", "base64", `"Base-64";`).Replace(plain),
		"junk in base64":          changed("base64\n\n", "base64\n\n!* "),
		"base64 in pieces":        mailTop + attachment(content[:100]) + base64Lines(content[100:]),
		"a footer":                mailTop + file + "\n-- \nSent by a list\n",
		"quoted-printable":        mailTop + multipart("b", "Content-Type: a/b; name=a.exe\nContent-Transfer-Encoding: quoted-printable\n\n"+quoted.String()),
		"no last boundary":        strings.TrimSuffix(plain, "\n--b--\n"),
		"an unclosed inner part":  mailTop + multipart("b", strings.TrimSuffix(multipart("b--c", textPart), "--b--c--\n"), file),
		"after the last boundary": mailTop + multipart("b", textPart) + "--b\n" + file,
		"text around the file":    mailTop + multipart("b", textPart, file, textPart, "\n\n"),
		"forwarded":               mailTop + multipart("c", textPart, "Content-Type: message/rfc822; name=in\n\n"+plain),
		"quoted in a bounce":      mailTop + "\n------ This is a copy of the message ------\n\n" + plain,
		"uuencode":                uu,
		"uuencode, with no MIME":  "From: a@example.invalid\nTo: b\n\nHello\n" + uu + "Bye\n",
		"uuencode, with spaces":   mailTop + textPart + strings.ReplaceAll(strings.ReplaceAll(uu, "`", " "), " \n", "\n"),
		"x-uuencode":              mailTop + "Content-Type: a/b; name=x\nContent-Transfer-Encoding: x-uuencode\n\n" + uu,
		"uuencode -m":             mailTop + textPart + string(made(t, "uuencode -m sub/a.exe a.exe >out.uu")),
	} {
		all := walkBytes([]byte(message), intake.Options{})
		noise := slices.ContainsFunc(all, func(s seen) bool { return !strings.HasSuffix(s.name, "a.exe") && !strings.HasSuffix(s.name, "in") })
		if !holds(all, content) || noise || strings.Trim(statuses(all), "ok ") != "" {
			t.Errorf("%s:\n%s", name, describe(all))
		}
	}
}

func TestABadPartOfMailHidesNoOther(t *testing.T) {
	deep := textPart
	for i := range 100 {
		deep = multipart(fmt.Sprint("n", i), deep)
	}
	for name, bad := range map[string]string{
		"no boundary":     "Content-Type: multipart/mixed\n\nHello",
		"a wrong one":     "Content-Type: multipart/mixed; boundary=x\n\n--y\nHello",
		"a long header":   strings.Repeat("X-Long: header\n", 100_000) + "\nHello",
		"nested too deep": deep,
		"a fragment":      "Content-Type: message/partial; number=2\n\nAAAA",
		"BinHex":          textPart + "(This file must be converted with BinHex 4.0)\n:abc:",
		"not base64":      "Content-Transfer-Encoding: base64\n\n" + string(kit.Bytes("noise", 500)),
	} {
		all := walkBytes([]byte(mailTop+multipart("b", bad, attachment(program))), intake.Options{})
		if !holds(all, program) || !strings.HasSuffix(statuses(all), "partial") {
			t.Errorf("%s:\n%s", name, describe(all))
		}
	}
}

func TestTextThatOnlyResemblesMailIsNoContainer(t *testing.T) {
	for _, text := range []string{envelope + mailTop + "\n--- a/file\n+++ b/file\n", "from: here\nto: there\n", "From here on\nNote: this\n", "begin 644 things\nwith care\n"} {
		data := []byte(text + string(note.Data))
		kit.Check(intake.Bytes("in", bytes.NewReader(data), int64(len(data)), intake.Options{})(t.Context(), func(f *intake.File) error {
			if f.Container != "" {
				t.Errorf("%q is taken for %s", text, f.Container)
			}
			f.Close()
			return nil
		}))
	}
}

func TestWordsOfAMessageAreTriedAsPasswords(t *testing.T) {
	zipped := attachment(made(t, "zip -P Tr0ub4! out.zip sub/a.exe b.txt"))
	var filler strings.Builder
	for i := range 3000 {
		fmt.Fprint(&filler, "word", i, " ")
	}
	for name, message := range map[string]string{
		"the subject":    "Subject: =?utf-8?q?Invoice_(Tr0ub4!)?=\n" + mailTop + zipped,
		"a later part":   mailTop + multipart("b", zipped, textPart+"Use \"Tr0ub4!\"."),
		"HTML":           mailTop + multipart("b", "Content-Type: text/html\n\n<p>pw:<b>Tr0</b>ub4&#33;</p>", zipped),
		"Chinese":        mailTop + multipart("b", textPart+"密码是Tr0ub4!。", zipped),
		"an outer mail":  mailTop + multipart("c", textPart+"Tr0ub4!", "Content-Type: message/rfc822\n\n"+mailTop+multipart("b", textPart, zipped)),
		"KOI8-R":         mailTop + multipart("b", "Content-Type: text/plain; charset=koi8-r\n\n\xcb\xcf\xd4", attachment(made(t, "zip -P кот out.zip sub/a.exe"))),
		"7z, long text":  mailTop + multipart("b", textPart+filler.String()+"The password is 4821.", attachment(nest.Tar(nest.Member{Name: "a", Data: made(t, "7z a -mhe -p4821 out.7z sub")}))),
		"winmail.dat":    string(tnef(tnefAttribute(1, 0x2800c, []byte("It is Tr0ub4!\x00")), tnefAttachment(made(t, "zip -P Tr0ub4! out.zip sub/a.exe")))),
		"compressed RTF": string(tnef(tnefAttribute(1, 0x69003, tnefProperty(0x1009, 0x102, helloRTF)), tnefAttachment(made(t, "zip -P world out.zip sub/a.exe")))),
	} {
		if all := walkBytes([]byte(message), intake.Options{}); !holds(all, content) || strings.Trim(statuses(all), "ok ") != "" {
			t.Errorf("%s:\n%s", name, describe(all))
		}
	}
	mailbox := envelope + mailTop + textPart + "Tr0ub4!\n\n" + envelope + mailTop + zipped
	if all := walkBytes([]byte(mailbox), intake.Options{}); statuses(all) != "encrypted encrypted partial partial" {
		t.Errorf("another message's words were tried:\n%s", describe(all))
	}
}

// helloRTF is the first example of MS-OXRTFCP, which says "hello world".
var helloRTF = []byte("\x2d\x00\x00\x00\x2b\x00\x00\x00LZFu\xf1\xc5\xc7\xa7\x03\x00\x0a\x00rcpg125\x42\x32\x0a\xf3 hel\x09\x00 bw\x05\xb0ld}\x0a\x80\x0f\xa0")

func tnef(attributes ...[]byte) []byte {
	return slices.Concat([]byte("\x78\x9f\x3e\x22\x01\x00"), slices.Concat(attributes...))
}

func tnefAttribute(level byte, id uint32, value []byte) []byte {
	var sum uint16
	for _, b := range value {
		sum += uint16(b)
	}
	le := binary.LittleEndian
	return le.AppendUint16(append(le.AppendUint32(le.AppendUint32([]byte{level}, id), uint32(len(value))), value...), sum)
}

// tnefProperty is a list of one MAPI property.
func tnefProperty(id, kind uint32, value []byte) []byte {
	list := kit.Must(binary.Append(nil, binary.LittleEndian, []uint32{1, id<<16 | kind, 1, uint32(len(value))}))
	return slices.Concat(list, value, make([]byte, -len(value)&3))
}

func tnefAttachment(data []byte) []byte {
	return slices.Concat(tnefAttribute(2, 0x69002, make([]byte, 14)), tnefAttribute(2, 0x18010, []byte("A~1.EXE\x00")), tnefAttribute(2, 0x6800f, data),
		tnefAttribute(2, 0x68011, kit.Bytes("icon", 3512)), tnefAttribute(2, 0x69005, tnefProperty(0x3707, 0x1f, kit.Wide("a.exe\x00"))))
}

func TestWinmail(t *testing.T) {
	simple := tnef(tnefAttachment(program))
	dir := t.TempDir()
	kit.Run(t, dir, "tnef", kit.Write(simple, dir, "winmail.dat"))
	if got := kit.Run(t, dir, "cat", "a.exe"); !bytes.Equal(got, program) {
		t.Fatal("tnef does not read the made-up file")
	}
	embedded := tnefAttribute(2, 0x69005, tnefProperty(0x3701, 0xd, slices.Concat(make([]byte, 16), simple)))
	for name, c := range map[string]struct {
		data        []byte
		first, want string
	}{
		"an attachment":       {simple, "in!a.exe", "ok ok"},
		"an embedded message": {tnef(tnefAttribute(2, 0x69002, nil), embedded), "in!attachment!a.exe", "ok ok ok"},
		"another property":    {tnef(tnefAttribute(1, 0x69003, tnefProperty(0x1234, 0x1f, program))), "in!property-1234", "ok ok"},
		"a bad list first":    {tnef(tnefAttribute(1, 0x69003, bytes.Repeat([]byte{0xff}, 40)), tnefAttachment(program)), "in!a.exe", "ok ok"},
		"cut short":           {simple[:len(simple)-100], "in!A~1.EXE", "ok partial"},
	} {
		if all := walkBytes(c.data, intake.Options{}); !holds(all, program) || all[0].name != c.first || statuses(all) != c.want {
			t.Errorf("%s:\n%s", name, describe(all))
		}
	}
}

func TestFloodsOfMailPartsAreRefused(t *testing.T) {
	for name, data := range map[string][]byte{
		"parts":      []byte(mailTop + multipart("b", make([]string, 101_000)...)),
		"attributes": tnef(bytes.Repeat(tnefAttribute(1, 1, nil), 101_000)),
	} {
		if all := walkBytes(data, intake.Options{}); statuses(all) != "partial" || !strings.Contains(all[0].err, "--max-members") {
			t.Errorf("%s:\n%s", name, describe(all))
		}
	}
}

func TestZipEncodingNamesACodePage(t *testing.T) {
	options := intake.Options{Passwords: []string{"пароль"}, ZipEncoding: charmap.CodePage866}
	locked := made(t, `zip -P "$(printf '\257\240\340\256\253\354')" out.zip sub/a.exe`)
	if all := walkBytes(locked, options); !holds(all, content) {
		t.Errorf("the password:\n%s", describe(all))
	}
	var names bytes.Buffer
	z := zip.NewWriter(&names)
	kit.Must(z.Create("\xe1\xe7\xa5\xe2.bin"))
	kit.Must(z.Create("счет.bin")) // marked as UTF-8
	kit.Check(z.Close())
	if all := walkBytes(names.Bytes(), options); all[0].name != "in!счет.bin" || all[1].name != "in!счет.bin" {
		t.Errorf("the names:\n%s", describe(all))
	}
}

func TestOutlookMessages(t *testing.T) {
	const outer, second = "__attach_version1.0_#00000000/", "__attach_version1.0_#00000001/"
	const inner = outer + "__substg1.0_3701000D/"
	dir := t.TempDir()
	for name, stream := range map[string][]byte{
		"__substg1.0_1000001F":                 kit.Wide("The password is 4821."),
		"__substg1.0_007D001F":                 kit.Wide(strings.Repeat("Received: by mx\n", 200) + mailTop + textPart),
		outer + "__substg1.0_3001001F":         kit.Wide("Forwarded"),
		inner + outer + "__substg1.0_37010102": made(t, "zip -P 4821 out.zip sub/a.exe"),
		inner + outer + "__substg1.0_3707001F": kit.Wide("счет.zip"),
		second + "__substg1.0_37010102":        program,
		second + "__substg1.0_3704001E":        []byte("B.EXE\x00"),
		second + "__substg1.0_37090102":        kit.Bytes("icon", 3512),
	} {
		kit.Write(stream, dir, name)
	}
	kit.Run(t, dir, "gsf", "--version")
	message := kit.Run(t, dir, "sh", "-ec", "gsf createole out __* >&2; cat out")
	var got []string
	kit.Check(intake.Bytes("in", bytes.NewReader(message), int64(len(message)), intake.Options{})(t.Context(), func(f *intake.File) error {
		got = append(got, fmt.Sprint(f.Name, " ", f.Status, " ", f.Package))
		f.Close()
		return nil
	}))
	slices.Sort(got)
	want := []string{"in ok false", "in!B.EXE ok false", "in!Forwarded/счет.zip ok false", "in!Forwarded/счет.zip!sub/a.exe ok false"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
