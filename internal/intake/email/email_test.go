package email_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/intake/email"
)

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func FuzzReader(f *testing.F) {
	f.Add([]byte("From a 1:00\nSubject: pw: x\nContent-Type: multipart/mixed; boundary*0*=utf-8''b\n\n--b\nContent-Transfer-Encoding: base64\n\nTVo=\n--b--\n\nFrom b\nTo: c\n"))
	f.Add([]byte("To: a\rContent-Type: text/html\rContent-Transfer-Encoding: quoted-printable\r\r<b>=41=\r\rbegin 644 a\r#0V%T\r`\rend\r"))
	f.Fuzz(func(t *testing.T, data []byte) {
		email.Is(data, section(data))
		parts := email.NewReader(section(data))
		parts.Words()()
		var end int64
		for {
			p, err := parts.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil || p.Start < end {
				t.Fatalf("a part at %d follows one that ends at %d: %v", p.Start, end, err)
			}
			end = p.Start + p.RawHeader.Size() + p.Body.Size()
			if _, err := io.Copy(io.Discard, email.Decode(p.Body, p.Encoding)); err != nil {
				t.Fatal(err)
			}
		}
		if end != int64(len(data)) {
			t.Fatalf("the parts end at %d of %d", end, len(data))
		}
		end = 0
		err := email.Blocks(section(data), func(b email.Block) error {
			if b.Start < end || b.End <= b.Start {
				t.Fatalf("a block from %d to %d follows one that ends at %d", b.Start, b.End, end)
			}
			end = b.End
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		encoded := base64.StdEncoding.AppendEncode(nil, data)
		if decoded, _ := io.ReadAll(email.Decode(section(encoded), email.Base64)); !bytes.Equal(decoded, data) {
			t.Fatal("base64 does not decode to what was encoded")
		}
	})
}

func TestQuotedPrintableDoesNotDependOnWhereItsBufferEnds(t *testing.T) {
	const encoded, want = "a=41=e9= \t\r\nb=\nc=4=zz= d=", "aA\xe9bc=4=zz= d"
	for length := 3950; length < 4150; length++ {
		before := strings.Repeat("x", length)
		got, err := io.ReadAll(email.Decode(section([]byte(before+encoded)), email.QuotedPrintable))
		if err != nil || string(got) != before+want {
			t.Fatalf("after %d bytes: %q: %v", length, bytes.TrimLeft(got, "x"), err)
		}
	}
}
