package main

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	kit "github.com/malkin-project/malkin/internal/testkit"
	"github.com/malkin-project/malkin/result"
)

// Each emulated processor lacks instructions that some vector code needs.
func TestOlderProcessors(t *testing.T) {
	dir := t.TempDir()
	malkin := kit.Must(exec.LookPath("malkin"))
	model := filepath.Join(shared(), "m.malkin")
	data, _ := kit.Sample("clean", 100)
	scan := []string{"scan", "--format", "jsonl", "--model", model, kit.Write(data, dir, "sample")}
	decode := func(output []byte) (r result.Result) {
		kit.Check(json.Unmarshal(output, &r))
		return r
	}
	want := decode(kit.Run(t, dir, malkin, scan...))

	for name, processor := range map[string]string{
		"no AVX":           "Nehalem",
		"AVX alone":        "IvyBridge",
		"FMA without AVX2": "Opteron_G5",
		"AVX2 without FMA": "Haswell,-fma",
		"AVX2 and FMA":     "Haswell",
	} {
		t.Run(name, func(t *testing.T) {
			emulated := append([]string{"-cpu", processor, malkin}, scan...)
			got := decode(kit.Run(t, dir, "qemu-x86_64", emulated...))
			if got.Action != want.Action || !reflect.DeepEqual(got.Facts, want.Facts) {
				t.Errorf("got %+v, want %+v", got, want)
			}
			kit.Close(t, "confidence", []float64{got.Family.Confidence}, []float64{want.Family.Confidence}, 1e-4)
		})
	}
}
