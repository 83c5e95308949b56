package service_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	"github.com/malkin-project/malkin/result"
)

// A madeFile is a made-up file: a sample of a family, a broken archive, or a zip of other files.
type madeFile struct {
	name    string
	data    []byte
	members []*madeFile
}

func madeZip(members ...*madeFile) *madeFile {
	var names []string
	var entries [][2]string
	for _, member := range members {
		names = append(names, member.name)
		entries = append(entries, [2]string{member.name, string(member.data)})
	}
	return &madeFile{name: "zip(" + strings.Join(names, ",") + ")", data: zipOf(entries...), members: members}
}

func (f *madeFile) withAllInside() []*madeFile {
	all := []*madeFile{f}
	for _, member := range f.members {
		all = append(all, member.withAllInside()...)
	}
	return all
}

// A grade is an action with what clamd says for it, from the least pressing to the most.
type grade int

const (
	passes grade = iota
	unknown
	unscanned
	named
	quarantined
)

func (g grade) action() result.Action {
	switch g {
	case passes:
		return result.Pass
	case quarantined:
		return result.Quarantine
	}
	return result.Review
}

// scores says what each model makes of each plain file.
var scores = map[string]map[string]grade{
	"strict":    {"alpha": quarantined, "beta": quarantined, "benign": passes, "text": unknown, "broken": unscanned},
	"unbounded": {"alpha": named, "beta": named, "benign": passes, "text": unknown, "broken": unscanned},
	"lenient":   {"alpha": passes, "beta": quarantined, "benign": passes, "text": unknown, "broken": unscanned},
}

// An oracle states the rules again, and shares no code with the service.
type oracle struct {
	live     string
	scoredBy map[*madeFile]string // for each file that was sent by itself
	seen     map[*madeFile]bool
	held     map[*madeFile]bool
	// said lists, oldest first, "allowance", "release" and "label NAME".
	said map[*madeFile][]string
}

func (o *oracle) forget(f *madeFile, kind string) (found bool) {
	before := len(o.said[f])
	o.said[f] = slices.DeleteFunc(o.said[f], func(s string) bool { return strings.HasPrefix(s, kind) })
	return len(o.said[f]) < before
}

func (o *oracle) say(f *madeFile, what string) {
	o.forget(f, strings.Fields(what)[0])
	o.said[f] = append(o.said[f], what)
}

func (o *oracle) receive(f *madeFile) {
	o.scoredBy[f] = o.live
	for _, inside := range f.withAllInside() {
		o.seen[inside] = true
		if scores[o.live][inside.name] == quarantined {
			o.held[inside] = true
		}
	}
}

func (o *oracle) grade(f *madeFile, scoredBy string) grade {
	for _, said := range slices.Backward(o.said[f]) {
		switch said {
		case "label unknown":
		case "allowance", "release", "label benign":
			return passes
		default:
			return quarantined
		}
	}
	if o.held[f] {
		return quarantined
	}
	g := scores[scoredBy][f.name]
	for _, member := range f.members {
		g = max(g, o.grade(member, scoredBy))
		if member.name == "broken" { // which leaves its container partial, whatever is said of the member
			g = max(g, unscanned)
		}
	}
	return g
}

// A game plays random steps on a service and on an oracle.
type game struct {
	oracle
	*client
	random   *rand.Rand
	files    []*madeFile
	modelIDs map[string]string
	restart  func() *client
}

func pick[T any](g *game, from ...T) T { return from[g.random.IntN(len(from))] }

// expectIf makes a request that succeeds with one status if it is possible, and otherwise fails with another.
func (g *game) expectIf(possible bool, success, refusal int, pattern string, body any) bool {
	status := refusal
	if possible {
		status = success
	}
	g.expect(status, pattern, body)
	return possible
}

// step does one thing, and returns what.
func (g *game) step() string {
	f := pick(g, g.files...)
	hash := hashOf(f.data)
	what := pick(g, "upload", "upload", "upload", "clamd", "clamd", "label", "label", "allow", "revoke", "revoke",
		"release", "release", "undo", "undo", "promote", "promote", "restart")
	switch what {
	case "upload":
		g.receive(f)
		if got, want := g.analyse(f.name, f.data).Action, g.grade(f, g.live).action(); got != want {
			g.t.Fatalf("the upload of %s gives %s, want %s", f.name, got, want)
		}
	case "clamd":
		g.receive(f)
		want := [...]string{"OK", "OK", "ERROR", "FOUND", "FOUND"}[g.grade(f, g.live)]
		if got := g.instream(f.data); !strings.HasSuffix(got, want) {
			g.t.Fatalf("clamd says %q of %s, want %s", got, f.name, want)
		}
	case "label":
		label := pick(g, "Gamma", "benign", "unknown", "unknown")
		what += " " + label
		if g.expectIf(g.seen[f], http.StatusOK, http.StatusNotFound, "PUT samples/"+hash+"/label", map[string]string{"label": label}) {
			g.say(f, what)
		}
	case "allow":
		g.expect(http.StatusNoContent, "PUT allowed/"+hash, nil)
		g.say(f, "allowance")
	case "revoke":
		g.expectIf(g.forget(f, "allowance"), http.StatusNoContent, http.StatusNotFound, "DELETE allowed/"+hash, nil)
	case "release":
		refusal := http.StatusConflict
		if !g.seen[f] {
			refusal = http.StatusNotFound
		}
		// Whatever a model quarantines is held, so this does not depend on which one scored the file.
		inQuarantine := g.seen[f] && g.grade(f, "unbounded") == quarantined
		if g.expectIf(inQuarantine, http.StatusOK, refusal, "POST samples/"+hash+"/release", nil) {
			g.say(f, "release")
		}
	case "undo":
		g.expectIf(g.forget(f, "release"), http.StatusOK, http.StatusNotFound, "DELETE samples/"+hash+"/release", nil)
	case "promote":
		next := pick(g, slices.Sorted(maps.Keys(scores))...)
		g.expectIf(next != g.live, http.StatusOK, http.StatusConflict, "POST models/"+g.modelIDs[next]+"/promote", nil)
		g.live = next
		return what + " " + next
	case "restart":
		g.stop()
		g.client = g.restart()
		return what
	}
	return what + " " + f.name
}

// check searches by action, so it sees both the index and the answer that each sample is given.
func (g *game) check() {
	found := map[string]result.Action{}
	for _, action := range []result.Action{result.Pass, result.Review, result.Quarantine} {
		for _, x := range fetch[store.Page](g.client, "GET samples?action="+string(action), nil).Samples {
			if x.Action != action {
				g.t.Fatalf("%s is found under %s, and says %s", x.Name, action, x.Action)
			}
			found[x.SHA256] = action
		}
	}
	for f, scoredBy := range g.scoredBy {
		if got, want := found[hashOf(f.data)], g.grade(f, scoredBy).action(); got != want {
			g.t.Fatalf("%s is %q, want %s", f.name, got, want)
		}
	}
}

func TestRandomSequencesFollowTheRules(t *testing.T) {
	alpha := &madeFile{name: "alpha", data: sample("Alpha", 0)}
	beta := &madeFile{name: "beta", data: sample("Beta", 0)}
	benign := &madeFile{name: "benign", data: sample("benign", 0)}
	text := &madeFile{name: "text", data: []byte(strings.Repeat("plain text ", 500))}
	broken := &madeFile{name: "broken", data: []byte("PK\x03\x04" + strings.Repeat("cut short", 20))}
	inner := madeZip(benign, alpha)
	files := []*madeFile{alpha, beta, benign, text, broken, inner, madeZip(inner, benign), madeZip(beta, broken), madeZip(text, benign)}

	strict, _ := trained()
	unbounded, unboundedID := variant("unbounded", func(m *model.Model) { m.Quarantine = nil })
	lenient, lenientID := variant("lenient", func(m *model.Model) { m.Classes[m.ClassOf("", "Alpha")].Role = model.Benign })
	modelIDs := map[string]string{"strict": strict.ID(), "unbounded": unboundedID, "lenient": lenientID}

	for seed, first := range []string{"strict", "unbounded", "lenient", "unbounded", "lenient"} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onEach(t, func(t *testing.T, st store.Config) {
				g := &game{random: rand.New(rand.NewPCG(uint64(seed), 0)), files: files, modelIDs: modelIDs}
				g.oracle = oracle{first, map[*madeFile]string{}, map[*madeFile]bool{}, map[*madeFile]bool{}, map[*madeFile][]string{}}
				g.restart = func() *client {
					return start(t, st, withClamd, func(c *service.Config) { c.Jobs.MaxUpload = 16 << 20 })
				}
				g.client = g.restart()
				g.expect(http.StatusOK, "POST models", form{{"m", string(unbounded)}})
				g.expect(http.StatusOK, "POST models", form{{"m", string(lenient)}})
				g.expectIf(first != "strict", http.StatusOK, http.StatusConflict, "POST models/"+modelIDs[first]+"/promote", nil)
				for range 80 {
					t.Log(g.step())
					g.check()
				}
			})
		})
	}
}
