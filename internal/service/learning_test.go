package service_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/service"
	"github.com/malkin-project/malkin/internal/service/store"
	kit "github.com/malkin-project/malkin/internal/testkit"
)

func (c *client) teach(family, label string, n int) {
	for i := range n {
		c.analyse(fmt.Sprint(family, i), sample(family, i))
		c.label(sample(family, i), label)
	}
}

func (c *client) retrain() store.Model {
	c.t.Helper()
	c.expect(http.StatusAccepted, "POST models/retrain", nil)
	if last := c.retrained(); last.State != store.Done {
		c.t.Fatal(last.Outcome)
	}
	return fetch[[]store.Model](c, "GET models", nil)[0]
}

// retrained waits for the run that is under way.
func (c *client) retrained() (last store.Retraining) {
	c.t.Helper()
	eventually(c.t, "retraining ended", func() bool {
		last = fetch[store.Retraining](c, "GET models/retrain", nil)
		return last.State != store.Running
	})
	return last
}

func TestRetrainPressedTwiceRunsOnceAndSaysWhyItFailed(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		c := start(t, st)
		c.teach("Gamma", "Gamma", 1)
		c.stop()
		c = start(t, st, func(c *service.Config) { c.Jobs.Workers = 0 })
		c.expect(http.StatusAccepted, "POST models/retrain", nil)
		c.expect(http.StatusAccepted, "POST models/retrain", nil)
		if n := count(t, openDatabase(t, st), `river_job WHERE kind = 'retrain'`); n != 1 {
			t.Errorf("%d runs are queued", n)
		}
		c.label(sample("Gamma", 0), "unknown")
		start(t, st)
		if last := c.retrained(); last.State != store.Failed || !strings.Contains(last.Outcome, "nothing to learn from") {
			t.Errorf("%+v", last)
		}
	})
}

func TestRetrainingLearnsACorrectionOfAFamilyOfThree(t *testing.T) {
	_, data := trained()
	file, _ := variant("never-quarantines", func(m *model.Model) { m.Quarantine = nil })
	st := store.Config{Dir: t.TempDir()}
	withData := func(c *service.Config) {
		c.ModelFile = file
		c.Jobs.TrainingData = []string{data}
	}
	c := start(t, st, withData)
	for _, label := range []string{"like-sde", "like-sed"} {
		c.teach("Gamma", label, 3)
		m := c.retrain()
		if m.State != store.Live || !slices.Equal(m.Classes, []string{"Alpha", "Beta", "benign", label}) {
			t.Fatalf("%+v", m)
		}
		if got := c.analyse("again", sample("Gamma", 0)).Family.Verdict; got != label {
			t.Errorf("the verdict is %s, want %s", got, label)
		}
		if label == "like-sed" && !strings.Contains(strings.Join(m.Report, " "), "could not be tested on like-sde") {
			t.Errorf("the report is %q", m.Report)
		}
	}
	// Taking the labels back also takes the samples out of the retrained model's index.
	c.stop()
	c = start(t, st, withData, quickLessons)
	c.awaitLesson("like-sed", store.Taught, 3)
	c.teach("Gamma", "unknown", 3)
	eventually(t, "the lessons went", func() bool { return len(fetch[[]store.LessonCount](c, "GET lessons", nil)) == 0 })
	c.awaitVerdict(c.sendInZip(sample("Gamma", 0)), "unknown")
}

// sendInZip has a known file analysed afresh, as a member, and returns the archive.
func (c *client) sendInZip(data []byte) []byte {
	archive := zipOf([2]string{"member", string(data)})
	c.analyse("archive.zip", archive)
	return archive
}

func TestAModelThatPassesTheGateGoesLiveAndCanBeRolledBack(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		_, data := trained()
		oldFile, oldID := variant("lenient", func(m *model.Model) { m.Card.MaxFalsePositives = 0.5 }) // which a few clean files can show
		withData := func(c *service.Config) {
			c.ModelFile = oldFile
			c.Jobs.TrainingData = []string{data}
			c.Jobs.MaxUpload = 16 << 20
		}
		c := start(t, st, withData)
		c.expect(http.StatusConflict, "POST models/retrain", nil)
		c.expect(http.StatusConflict, "POST models/rollback", nil)
		c.teach("Gamma", "Gamma", 30)
		m := c.retrain()
		if m.State != store.Live || !slices.Contains(m.Classes, "Gamma") {
			t.Fatalf("%+v", m)
		}
		c.stop()
		c = start(t, st, withData) // with the old model named again
		if f := c.analyse("again", sample("Gamma", 0)).Family; f.Best != "Gamma" || f.Model != m.ID {
			t.Errorf("after the promotion: %+v", f)
		}
		c.expect(http.StatusOK, "POST models/rollback", nil)
		if f := c.analyse("again", sample("Gamma", 0)).Family; f.Model != oldID {
			t.Errorf("after the rollback: %+v", f)
		}
		file := c.expect(http.StatusOK, "GET models/"+m.ID+"/download", nil)
		c.expect(http.StatusConflict, "POST models", form{{"m", string(file)}})
		c.expect(http.StatusBadRequest, "POST models", form{{"m", string(file[:len(file)/2])}})
	})
}

func TestLabelsThatHarmAnOldFamilyFailTheGate(t *testing.T) {
	_, data := trained()
	c := start(t, store.Config{Dir: t.TempDir()}, func(c *service.Config) { c.Jobs.TrainingData = []string{data} })
	c.teach("Alpha", "Wrong", 100)
	if m := c.retrain(); m.State != store.Rejected {
		t.Errorf("%+v", m)
	}
}

func TestAModelThatWouldTurnQuarantineOffWaits(t *testing.T) {
	old, data := trained()
	c := start(t, store.Config{Dir: t.TempDir()}, func(c *service.Config) { c.Jobs.TrainingData = []string{data} })
	c.teach("Gamma", "Gamma", 30)
	m := c.retrain()
	report := strings.Join(m.Report, " ")
	if m.State != store.Waiting || !strings.Contains(report, "turn quarantine off") || !strings.Contains(report, "takes 299 distinct") {
		t.Errorf("%+v", m)
	}
	if f := c.analyse("new", sample("Alpha", 0)).Family; f.Model != old.ID() {
		t.Errorf("%s is live", f.Model)
	}
}

func TestANewModelBringsNoRemovedFileBack(t *testing.T) {
	onEach(t, func(t *testing.T, st store.Config) {
		dir, data := t.TempDir(), sample("Alpha", 0)
		path := kit.Write(data, dir, "file")
		gone := func() bool {
			_, err := os.Stat(path)
			return os.IsNotExist(err)
		}
		watching := func(c *service.Config) { c.Watch = []string{dir} }
		c := start(t, st, watching)
		eventually(t, "the file was removed", gone)
		c.stop()
		file, id := variant("never-quarantines", func(m *model.Model) { m.Quarantine = nil })
		c = start(t, st, watching, func(c *service.Config) { c.ModelFile = file })
		if f := c.analyse("again", data).Family; f.Model != id {
			t.Fatalf("%s analysed it", f.Model)
		}
		kit.Write(sample("benign", 0), dir, "later")
		eventually(t, "the watcher had looked again", func() bool { return len(fetch[store.Page](c, "GET samples", nil).Samples) == 2 })
		if !gone() || count(t, openDatabase(t, st), `audit WHERE event = 'restore'`) > 0 {
			t.Fatal("the file came back")
		}
		c.label(data, "benign")
		eventually(t, "a person brought it back", func() bool { return !gone() })
	})
}

// withUnknownField returns a model's file with a field in its manifest that writing the model again would lose.
func withUnknownField(file []byte) []byte {
	var changed bytes.Buffer
	w := zip.NewWriter(&changed)
	for _, entry := range kit.Must(zip.NewReader(bytes.NewReader(file), int64(len(file)))).File {
		content := kit.Must(io.ReadAll(kit.Must(entry.Open())))
		if entry.Name == "model.json" {
			content = append([]byte(`{"of_another_release": 1,`), content[1:]...)
		}
		kit.Must(kit.Must(w.CreateHeader(&zip.FileHeader{Name: entry.Name})).Write(content))
	}
	kit.Check(w.Close())
	return changed.Bytes()
}

func TestAModelIsKeptAsTheBytesThatWereGiven(t *testing.T) {
	st := store.Config{Dir: t.TempDir()}
	files := map[string][]byte{}
	var ids []string
	for _, name := range []string{"named", "uploaded"} {
		file, _ := variant(name, func(*model.Model) {})
		file = withUnknownField(file)
		id := kit.Must(model.Read(bytes.NewReader(file), int64(len(file)))).ID()
		files[id] = file
		ids = append(ids, id)
	}
	named := func(c *service.Config) {
		c.ModelFile = files[ids[0]]
		c.Jobs.MaxUpload = 16 << 20
	}
	c := start(t, st, named)
	c.expect(http.StatusOK, "POST models", form{{"m", string(files[ids[1]])}})
	c.expect(http.StatusOK, "POST models/"+ids[1]+"/promote", nil)
	c.stop()
	// A file that the store has lost comes back when it is given again.
	kit.Check(os.Remove(kit.Must(filepath.Glob(filepath.Join(st.Dir, "blobs", "models", hashOf([]byte(ids[0]))+"*")))[0]))
	c = start(t, st, named)
	for id, file := range files {
		if !bytes.Equal(c.expect(http.StatusOK, "GET models/"+id+"/download", nil), file) {
			t.Errorf("%s has other bytes", id)
		}
	}
	if models := fetch[[]store.Model](c, "GET models", nil); len(models) != 2 || models[0].ID != ids[1] || models[0].State != store.Live {
		t.Errorf("%+v", models)
	}
	withNUL, _ := variant("a\x00b", func(*model.Model) {})
	c.expect(http.StatusBadRequest, "POST models", form{{"m", string(withNUL)}})
}
