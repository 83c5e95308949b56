package malkin_test

import (
	"bytes"
	"fmt"
	"path/filepath"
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

// The calls that take whole sets, on made-up families of 12 KB files. Caches are warm after the first call.
func BenchmarkAPIOnSets(b *testing.B) {
	for _, families := range []int{4, 200} {
		const each = 25
		dir, ctx := b.TempDir(), b.Context()
		var names []string
		for i := range families {
			names = append(names, fmt.Sprint("family", i))
		}
		known := []string{kit.Families(filepath.Join(dir, "known"), each, names...)}
		lesson := []string{kit.Families(filepath.Join(dir, "lesson"), 3, "new")}
		path := filepath.Join(dir, "known.malkin")
		kit.Must(kit.Must(malkin.Starter()).Teach(ctx, known, path, nil))
		m := kit.Must(malkin.Open(path))
		corpus := kit.Must(m.Corpus())
		knownSample, _ := kit.Sample(names[0], 0)
		variant, _ := kit.Sample(names[0], each)
		query := []string{kit.Write(variant, dir, "variant")}
		explain := func(data []byte) { kit.Must(m.Explain(ctx, "a", bytes.NewReader(data), int64(len(data)), "")) }
		for _, call := range []struct {
			name string
			run  func()
		}{
			{"Open", func() { kit.Must(malkin.Open(path)).Close() }},
			{"Teach", func() { kit.Must(m.Teach(ctx, lesson, filepath.Join(dir, "taught.malkin"), nil)) }},
			{"ExplainKnown", func() { explain(knownSample) }},
			{"ExplainVariant", func() { explain(variant) }},
			{"OpenCorpus", func() { kit.Must(malkin.OpenCorpus(ctx, known, nil)) }},
			{"Similar", func() {
				for _, err := range corpus.Similar(ctx, query, 5, nil) {
					kit.Check(err)
				}
			}},
			{"Cluster", func() { kit.Must(malkin.Cluster(ctx, known, nil)) }},
			{"WriteRules", func() { kit.Must(malkin.WriteRules(ctx, known, filepath.Join(dir, "rules.yar"), nil)) }},
		} {
			b.Run(fmt.Sprint(call.name, "/", families*each), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					call.run()
				}
			})
		}
		m.Close()
	}
}
