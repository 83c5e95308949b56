package engine

import (
	"strings"
	"testing"
)

func TestOneCoreHasNoHelpers(t *testing.T) {
	backend, err := OneCore()
	if err != nil {
		t.Fatal(err)
	}
	if description := backend.Description(); !strings.Contains(description, "parallelism=0") {
		t.Errorf("the backend is %q: dropHelpers no longer finds GoMLX's scheduler", description)
	}
}
