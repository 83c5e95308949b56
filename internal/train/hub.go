package train

import (
	"context"
	"os"

	"github.com/gomlx/go-huggingface/hub"

	"github.com/malkin-project/malkin/internal/network"
)

// fetch reads a safetensors file, or a repository's from the Hugging Face hub by way of its usual cache.
func (r *run) fetch(ctx context.Context, source string) (w network.Weights, err error) {
	path := source
	if !isFile(source) {
		r.Progress.Notef("fetching %s from the Hugging Face hub, unless it is cached", source)
		repo := hub.New(source).WithAuth(os.Getenv("HF_TOKEN")).WithProgressBar(false)
		repo.Verbosity = 0
		if path, err = repo.DownloadFileCtx(ctx, "model.safetensors"); err != nil {
			return nil, err
		}
	}
	data, err := os.ReadFile(path)
	if err == nil {
		w, _, err = network.UnmarshalWeights(data)
	}
	return w, err
}
