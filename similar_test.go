package malkin_test

import (
	"testing"

	"github.com/malkin-project/malkin"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func TestSimilarSamplesOfAFolderAndOfAModel(t *testing.T) {
	data, _ := kit.Sample("B", 100)
	path := kit.Write(data, t.TempDir(), "new")
	folder := kit.Must(malkin.OpenCorpus(t.Context(), []string{kit.Families(t.TempDir(), 4, "A", "B")}, nil))
	for size, corpus := range map[int]*malkin.Corpus{8: folder, 150: kit.Must(madeUp().Corpus())} {
		var labels string
		for found, err := range corpus.Similar(t.Context(), []string{path}, 3, nil) {
			kit.Check(err)
			for _, match := range found.Matches {
				labels += match.Label
			}
		}
		if labels != "BBB" || corpus.Len() != size {
			t.Errorf("among %d samples, the nearest are %q", corpus.Len(), labels)
		}
	}
}
