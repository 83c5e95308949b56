package train

import (
	"maps"
	"slices"
	"testing"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestTheHybridStartsFromItsTeachers(t *testing.T) {
	teacher := kit.Must(Run(t.Context(), families(t, 6, "A", "B"), Options{Recipe: "swin", Narrow: true, Settings: with("epochs=1")})).Model
	for settings, want := range map[string]bool{"": true, "start-from-teachers=false": false} {
		// At a rate of 0 the weights stay as they started.
		o := Options{Recipe: "convnext-swin", Narrow: true, Teachers: []*model.Model{teacher}, Settings: with("epochs=1 fusion-epochs=0 lr=0 " + settings)}
		hybrid := kit.Must(Run(t.Context(), families(t, 6, "A", "B"), o)).Model.Full.Members[0]
		same := maps.EqualFunc(hybrid.Weights.Under("swin"), teacher.Full.Members[0].Weights, func(a, b network.Tensor) bool {
			return slices.Equal(a.Data, b.Data)
		})
		if same != want {
			t.Errorf("with %q, the backbone having its teacher's weights is %v", settings, same)
		}
	}
}
