package service_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"testing"

	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestAListSaysOfAnArchiveWhatItsOwnPageDoes(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		alpha, clean := sample("Alpha", 0), sample("benign", 0)
		inner := zipOf([2]string{"alpha", string(alpha)})
		archive := zipOf([2]string{"clean", string(clean)}, [2]string{"inner.zip", string(inner)})
		c.analyse("a.zip", archive)
		db := openDatabase(t, st)
		for i, change := range []func(){
			func() {},
			func() { c.expect(http.StatusOK, "POST samples/"+hashOf(archive)+"/release", nil) },
			func() { c.expect(http.StatusOK, "DELETE samples/"+hashOf(archive)+"/release", nil) },
			func() { c.label(alpha, "benign") },
			func() { c.label(clean, "Gamma") },
			func() { c.label(archive, "Delta") },
			func() { kit.Must(db.ExecContext(t.Context(), `DELETE FROM headlines`)) },
		} {
			change()
			listed := fetch[struct{ Samples []map[string]any }](c, "GET samples", nil).Samples[0]
			whole := fetch[map[string]any](c, "GET samples/"+hashOf(archive), nil)
			delete(whole, "members")
			if !reflect.DeepEqual(listed, whole) {
				t.Errorf("after change %d, the list has\n%v\nand the sample\n%v", i, listed, whole)
			}
		}
	})
}

func TestAListGivesOnlyTheLikeliestClasses(t *testing.T) {
	st := store.Config{Dir: t.TempDir()}
	c := start(t, st)
	score := c.analyse("a", sample("Alpha", 0)).Result
	score.Family.Probabilities = map[string]float64{}
	for i := range 1000 {
		score.Family.Probabilities[fmt.Sprint("family", i)] = float64(i) / 499500
	}
	kit.Must(openDatabase(t, st).ExecContext(t.Context(), `UPDATE results SET document = $1`, string(kit.Must(json.Marshal(score)))))
	listed := fetch[store.Page](c, "GET samples", nil).Samples[0].Family.Probabilities
	if len(listed) != 20 || listed["family980"] == 0 || listed["family999"] == 0 {
		t.Error(listed)
	}
	if whole := c.get(sample("Alpha", 0)).Family.Probabilities; len(whole) != 1000 {
		t.Errorf("the sample itself has %d", len(whole))
	}
}
