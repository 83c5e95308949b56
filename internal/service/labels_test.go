package service_test

import (
	"bytes"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/malkin-project/malkin/internal/service/api"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

// asAnalyst returns a client with a new analyst's token.
func (c *client) asAnalyst(name string) *client {
	made := fetch[api.NewToken](c, "POST tokens", store.Caller{Name: name, Role: store.Analyst})
	return &client{c.Addresses, c.t, made.Token, nil}
}

func TestAStaleLabelIsRefusedAndALabelIsUndone(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		bob := c.asAnalyst("bob")
		path := "samples/" + c.analyse("a", sample("Alpha", 0)).SHA256
		change := func(label, replaces string) any { return map[string]string{"label": label, "replaces": replaces} }
		for range 2 {
			c.expect(http.StatusOK, "PUT "+path+"/label", change("One", ""))
		}
		if refusal := bob.expect(http.StatusConflict, "PUT "+path+"/label", change("Two", "")); !bytes.Contains(refusal, []byte("admin has labelled the file One")) {
			t.Errorf("the refusal is %s", refusal)
		}
		c.expect(http.StatusOK, "POST "+path+"/release", nil)
		bob.expect(http.StatusOK, "PUT "+path+"/label", change("Two", "One"))
		c.expect(http.StatusConflict, "POST "+path+"/label/undo?label=One", nil)
		x := fetch[store.Sample](bob, "POST "+path+"/label/undo?label=Two", nil)
		if x.Label != "One" || x.LabelledBy != "admin" || x.Action != result.Pass {
			t.Errorf("the label before the release must come back as it was: %s by %s, %s", x.Label, x.LabelledBy, x.Action)
		}
		bob.expect(http.StatusConflict, "POST "+path+"/label/undo?label=Two", nil)
		if x = fetch[store.Sample](c, "POST "+path+"/label/undo?label=One", nil); x.Label != "" {
			t.Errorf("the label is still %s", x.Label)
		}
		c.expectFound("one")
	})
}

func TestReviewersAtOnceGetDifferentSamples(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		const reviewers = 4
		c := start(t, st)
		for i := range reviewers {
			c.analyse("a", sample("Gamma", i))
		}
		c.stop()
		s := kit.Must(store.Open(t.Context(), st))
		defer s.Close()
		var claimed sync.Map
		var all sync.WaitGroup
		for i := range reviewers {
			all.Go(func() {
				sha256, err := s.ClaimNext(t.Context(), store.Reviewer{Name: "admin", Session: fmt.Sprint(i)})
				if _, taken := claimed.LoadOrStore(sha256, true); taken || err != nil {
					t.Errorf("reviewer %d got %s: %v", i, sha256, err)
				}
			})
		}
		all.Wait()
	})
}

func TestAMemberAnswersForItself(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		members := map[string][]byte{"Alpha": sample("Alpha", 0), "Beta": sample("Beta", 0)}
		inner := zipOf([2]string{"same.exe", string(members["Alpha"])}, [2]string{"same.exe", string(members["Beta"])})
		archive := c.analyse("outer.zip", zipOf([2]string{"inner.zip", string(inner)}))
		for family, data := range members {
			x := fetch[store.Sample](c, "GET samples/"+hashOf(data), nil)
			if x.Family.Verdict != family || x.Size != int64(len(data)) || x.Inside != archive.SHA256 {
				t.Errorf("%s: %+v", family, x)
			}
			if e := fetch[result.Explanation](c, "GET samples/"+x.SHA256+"/explanation", nil); e.Class != family {
				t.Errorf("%s has the evidence for %s", family, e.Class)
			}
		}
		for _, data := range [][]byte{members["Alpha"], members["Beta"], inner} {
			if !bytes.Equal(c.download(t, hashOf(data)), data) {
				t.Errorf("the download of %s has other bytes", hashOf(data))
			}
		}
		last := fetch[api.Members](c, "GET samples/"+archive.SHA256+"/members?skip=2", nil)
		if last.Total != 3 || len(last.Members) != 1 || last.Members[0].SHA256 != archive.Members[2].SHA256 {
			t.Errorf("after two members: %+v", last)
		}
	})
}
