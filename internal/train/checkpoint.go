package train

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/malkin-project/malkin/internal/durable"
	"github.com/malkin-project/malkin/internal/model"
	"github.com/malkin-project/malkin/internal/network"
)

// A checkpoint is a fit as it stood after an epoch: a safetensors file, with the rest as its metadata.
type checkpoint struct {
	// Fingerprint covers all that the outcome depends on, so that a run resumes only as itself.
	Fingerprint string
	History     []model.Epoch
	Merit       [2]float64
	Finished    bool

	state, best network.Weights
}

const checkpointEnding = ".checkpoint"

func sortedKeys(w network.Weights) []string { return slices.Sorted(maps.Keys(w)) }

func (f *fit) fingerprint() string {
	h := sha256.New()
	fmt.Fprint(h, f.Seed, f.spec, f.settings, f.classes, len(f.teacher))
	for _, part := range [][]int{f.training, f.validation} {
		for _, sample := range part {
			fmt.Fprintln(h, f.set.Samples[sample].Digest, f.labels[sample], f.teacher[sample])
		}
	}
	for _, name := range sortedKeys(f.start) {
		h.Write(f.start[name].Bytes())
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

func (f *fit) checkpointPath() string {
	return filepath.Join(f.Checkpoints, strings.ReplaceAll(f.prefix+f.name, " ", "-")+checkpointEnding)
}

func (f *fit) loadCheckpoint() (*checkpoint, error) {
	fresh := &checkpoint{Fingerprint: f.fingerprint(), state: stateOf(f.start)}
	if !f.Resume || f.Checkpoints == "" {
		return fresh, nil
	}
	data, err := os.ReadFile(f.checkpointPath())
	if errors.Is(err, fs.ErrNotExist) {
		f.Progress.Notef("%s: there is no checkpoint, so it starts from the beginning", f.name)
		return fresh, nil
	}
	c := new(checkpoint)
	var all network.Weights
	var metadata map[string]string
	if err == nil {
		all, metadata, err = network.UnmarshalWeights(data)
	}
	if err == nil {
		err = json.Unmarshal([]byte(metadata["checkpoint"]), c)
	}
	if err == nil && c.Fingerprint != fresh.Fingerprint {
		err = errors.New("it is of a run with other data, settings or seed")
	}
	if err != nil {
		return fresh, fmt.Errorf("cannot resume from %s: %w; repeat that command, or leave out --resume to start again", f.checkpointPath(), err)
	}
	c.state, c.best = all.Under("state"), all.Under("best")
	f.Progress.Notef("%s: resuming after epoch %d", f.name, len(c.History))
	return c, nil
}

func (f *fit) saveCheckpoint(c *checkpoint) error {
	if f.Checkpoints == "" {
		return nil
	}
	all := network.Weights{}
	if all.Nest("best", c.best); !c.Finished {
		all.Nest("state", f.peek(""))
	}
	metadata, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.Checkpoints, 0o777); err != nil {
		return err
	}
	return durable.Write(f.checkpointPath(), func(w io.Writer) error {
		return all.Write(w, map[string]string{"checkpoint": string(metadata)})
	})
}

// discard removes the checkpoints from a folder, and then the folder if they were all that it held.
func discard(dir string) {
	entries, _ := os.ReadDir(dir) // what cannot be removed only takes up room
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), checkpointEnding) || strings.HasPrefix(e.Name(), durable.TempPrefix) {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	_ = os.Remove(dir)
}
