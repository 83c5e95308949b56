package malkin_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/malkin-project/malkin"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

// The Go API, one call at a time, on a real program cut or repeated to each size.
func BenchmarkAPI(b *testing.B) {
	m, program := kit.Must(malkin.Starter()), kit.Program(b, "windows")
	for _, size := range []int{4 << 10, 200 << 10, 16 << 20} {
		data := bytes.NewReader(bytes.Repeat(program, 1+size/len(program))[:size])
		for _, call := range []struct {
			name string
			run  func()
		}{
			{"Classify", func() { kit.Must(m.Classify(b.Context(), "a", data, data.Size(), nil)) }},
			{"Facts", func() { kit.Must(m.Classify(b.Context(), "a", data, data.Size(), &malkin.Options{Facts: true})) }},
			{"Explain", func() { kit.Must(m.Explain(b.Context(), "a", data, data.Size(), "")) }},
		} {
			b.Run(fmt.Sprint(call.name, "/", size>>10, "KiB"), func(b *testing.B) {
				b.SetBytes(data.Size())
				b.ReportAllocs()
				for b.Loop() {
					call.run()
				}
			})
		}
	}
}
