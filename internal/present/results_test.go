package present_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/policy"
	"github.com/malkin-project/malkin/internal/present"
	"github.com/malkin-project/malkin/internal/scan"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

// answers is a made-up scan: an archive with much to report, and one with nothing.
func answers() (all []scan.Answer) {
	var walk policy.Walk
	add := func(path, verdict string, change func(*result.Result)) {
		r := result.New(path, 100)
		r.Name = path[strings.LastIndexAny(path, "/!")+1:]
		r.SHA256 = fmt.Sprintf("%064x", len(all))
		r.Family = &result.Family{Verdict: verdict, Confidence: 0.9, Distance: 0.5, Reason: "why", Model: "m@1"}
		if change != nil {
			change(r)
		}
		depth := strings.Count(path, "!")
		outcome := walk.Next(policy.File{Result: r, Depth: depth})
		shown := *r
		outcome.Apply(&shown)
		all = append(all, scan.Answer{Result: &shown, Outcome: outcome, Depth: depth})
	}
	add("in/a.zip!b.zip!sure", "Alpha", func(r *result.Result) {
		r.Family.Bound = &result.Bound{Met: true}
		r.Facts = &result.Facts{MD5: "m", TLSH: "T1AB", Imphash: "i", URLs: []string{"http://a.example/x"}, Addresses: []string{"192.0.2.1"}}
	})
	add("in/a.zip!b.zip!dull", result.Unknown, nil)
	add("in/a.zip!b.zip", result.Unknown, nil)
	add("in/a.zip!likely", "Alpha", nil)
	add("in/a.zip!locked", "", func(r *result.Result) {
		r.SHA256 = ""
		r.Fail(result.Encrypted, errors.New("no password fits"))
	})
	add("in/a.zip!a.pdf.exe", result.Benign, func(r *result.Result) { r.MisleadingName = true })
	add("in/a.zip!a.lnk", result.Unknown, func(r *result.Result) { r.CommandLine = "mshta" + strings.Repeat(" ", 400) + "http://b.example/" })
	add("in/a.zip", result.Unknown, nil)
	add("in/c.zip!1", result.Benign, nil)
	add("in/c.zip!2", result.Benign, nil)
	add("in/c.zip", result.Unknown, func(r *result.Result) { r.FileKind = "zip" })
	return all
}

func show(o present.ResultOptions, answers []scan.Answer) string {
	var out bytes.Buffer
	w := present.Results(&out, o)
	for _, a := range answers {
		kit.Check(w.Write(a))
	}
	kit.Check(w.Close())
	return out.String()
}

func TestTextShowsWhatMatters(t *testing.T) {
	const want = `in/a.zip!b.zip!sure: Alpha (90.0%) -> quarantine
in/a.zip!b.zip: Alpha (90.0%) -> quarantine, for its member sure
in/a.zip!likely: Alpha (90.0%) -> review
in/a.zip!locked: ENCRYPTED (no password fits)
in/a.zip!a.pdf.exe: benign (90.0%) -> pass
in/a.zip!a.lnk: unknown (why)
  runs: mshta hxxp://b[.]example/
in/a.zip: Alpha (90.0%) -> quarantine, for its member b.zip!sure (1 member not shown)
in/c.zip: benign (90.0%) -> pass [zip] (2 members not shown)
`
	plain := answers()
	plain[0].Facts = nil
	if got := show(present.ResultOptions{Format: "text"}, plain); got != want {
		t.Errorf("got\n%s", got)
	}
	verbose := show(present.ResultOptions{Format: "text", Verbose: true}, answers())
	for _, part := range []string{"in/c.zip!2: benign", "url hxxp://a[.]example/x", "address 192[.]0[.]2[.]1", "tlsh    T1AB"} {
		if !strings.Contains(verbose, part) || strings.Contains(verbose, "http") {
			t.Errorf("no %q, or a live URL, in\n%s", part, verbose)
		}
	}
}

func TestCSVOfNamedFiles(t *testing.T) {
	out := show(present.ResultOptions{Format: "csv", NamedOnly: true}, answers())
	var got []string
	for _, row := range kit.Must(csv.NewReader(strings.NewReader(out)).ReadAll()) {
		got = append(got, row[0]+" "+strings.Join(row[13:], ","))
	}
	want := []string{
		"path model,file_type,sha1,md5,ssdeep,imphash,tlsh,distance",
		"in/a.zip!b.zip!sure m@1,,,m,,i,T1AB,0.5", "in/a.zip!b.zip m@1,,,,,,,0.5", "in/a.zip!likely m@1,,,,,,,0.5", "in/a.zip m@1,,,,,,,0.5",
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

type mispEvent struct {
	Event struct {
		Info   string
		Object []struct {
			UUID      string
			Attribute []struct {
				Type, Value string
				ToIDS       bool `json:"to_ids"`
				Tag         []struct{ Name string }
			}
			ObjectReference []struct {
				To           string `json:"referenced_uuid"`
				Relationship string `json:"relationship_type"`
			}
		}
	}
}

func TestMISPEvent(t *testing.T) {
	var empty, event mispEvent
	kit.Check(json.Unmarshal([]byte(show(present.ResultOptions{Format: "misp"}, nil)), &empty))
	if empty.Event.Info == "" || len(empty.Event.Object) != 0 {
		t.Errorf("an empty scan gave %+v", empty)
	}
	kit.Check(json.Unmarshal([]byte(show(present.ResultOptions{Format: "misp", NamedOnly: true}, answers())), &event))
	names := map[string]string{}
	var got []string
	for _, o := range event.Event.Object {
		name := o.Attribute[0].Value
		names[o.UUID] = name
		for _, a := range o.Attribute {
			if a.ToIDS {
				got = append(got, name+" detects by "+a.Type)
			}
			if len(a.Tag) == 2 {
				got = append(got, name+" "+a.Tag[1].Name)
			}
		}
		for _, r := range o.ObjectReference {
			got = append(got, name+" "+r.Relationship+" "+names[r.To])
		}
	}
	want := []string{
		"sure detects by sha256", `sure malkin:family="Alpha"`, "sure detects by md5", "sure references http://a.example/x", "sure references 192.0.2.1",
		"b.zip contains sure", `likely malkin:family="Alpha"`, "a.zip contains b.zip", "a.zip contains likely",
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

type stixBundle struct {
	Objects []struct {
		Type, ID, Name, Result, Pattern string
		Sample                          string `json:"sample_ref"`
		Extensions                      map[string]struct {
			Members []string `json:"contains_refs"`
		}
	}
}

func TestSTIXBundle(t *testing.T) {
	var empty, bundle stixBundle
	kit.Check(json.Unmarshal([]byte(show(present.ResultOptions{Format: "stix"}, nil)), &empty))
	if len(empty.Objects) == 0 {
		t.Error("STIX allows no empty list")
	}
	out := show(present.ResultOptions{Format: "stix"}, answers())
	kit.Check(json.Unmarshal([]byte(out), &bundle))
	names := map[string]string{}
	var got []string
	for _, o := range bundle.Objects {
		names[o.ID] = o.Name
		for _, member := range o.Extensions["archive-ext"].Members {
			got = append(got, o.Name+">"+names[member])
		}
		switch o.Type {
		case "malware-analysis":
			got = append(got, names[o.Sample]+":"+o.Result)
		case "malware", "indicator":
			got = append(got, o.Type)
		}
	}
	const want = "sure:malicious malware indicator dull:unknown b.zip>sure b.zip>dull b.zip:malicious likely:suspicious locked:unknown " +
		"a.pdf.exe:benign a.lnk:unknown a.zip>b.zip a.zip>likely a.zip>locked a.zip>a.pdf.exe a.zip>a.lnk a.zip:malicious " +
		"1:benign 2:benign c.zip>1 c.zip>2 c.zip:benign"
	if strings.Join(got, " ") != want || len(names) != len(bundle.Objects) || strings.Contains(out, "in/") {
		t.Errorf("%s\n%s", got, out)
	}
}
