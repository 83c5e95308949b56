package train

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gomlx/go-huggingface/hub"

	"github.com/malkin-project/malkin/internal/network"
)

// hubFile is the file of a repository that holds its weights.
const hubFile = "model.safetensors"

// fetch reads a safetensors file, or a repository's from the Hugging Face hub by way of its usual cache.
func (r *run) fetch(ctx context.Context, source string) (w network.Weights, err error) {
	path := source
	if !isFile(source) {
		path, err = r.hubWeights(ctx, source)
		if err != nil {
			return nil, err
		}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	w, _, err = network.UnmarshalWeights(data)
	return w, err
}

// hubWeights returns the path of a repository's weights. It connects to the hub only if they are not cached.
func (r *run) hubWeights(ctx context.Context, repository string) (string, error) {
	settings := hubSettingsFromEnv()
	if path, ok := cachedWeights(settings.cache, repository); ok {
		return path, nil
	}
	if settings.offline {
		return "", fmt.Errorf("its %s is not in the cache at %s, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids a download", hubFile, settings.cache)
	}
	r.Progress.Notef("fetching %s from the Hugging Face hub into %s", repository, settings.cache)
	repo := hub.New(repository).WithCacheDir(settings.cache).WithAuth(settings.token).WithProgressBar(false)
	repo.Verbosity = 0
	return repo.DownloadFileCtx(ctx, hubFile)
}

// cachedWeights looks in the cache without the hub package, which has no offline
// mode, and asks the hub for the latest commit even where Python has noted it.
func cachedWeights(cache, repository string) (path string, ok bool) {
	folder := filepath.Join(cache, "models--"+strings.ReplaceAll(repository, "/", hub.RepoIdSeparator))
	var commits []string
	if ref, err := os.ReadFile(filepath.Join(folder, "refs", "main")); err == nil { // Python's note
		commits = append(commits, strings.TrimSpace(string(ref)))
	}
	var info hub.RepoInfo
	data, err := os.ReadFile(filepath.Join(folder, "info", "main")) // the hub package's
	if err == nil && json.Unmarshal(data, &info) == nil {
		commits = append(commits, info.CommitHash)
	}
	for _, commit := range commits {
		path = filepath.Join(folder, "snapshots", commit, hubFile)
		if _, err := os.Stat(path); err == nil {
			return path, true
		}
	}
	return "", false
}

type hubSettings struct {
	cache, token string
	offline      bool
}

// hubSettingsFromEnv reads the environment as Python's huggingface_hub does. The hub package reads HF_ENDPOINT itself.
func hubSettingsFromEnv() hubSettings {
	home := envPath("HF_HOME", filepath.Join(envPath("XDG_CACHE_HOME", expandPath("~/.cache")), "huggingface"))
	s := hubSettings{
		cache:   envPath("HF_HUB_CACHE", envPath("HUGGINGFACE_HUB_CACHE", filepath.Join(home, "hub"))),
		offline: isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
	}
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return s
	}
	s.token = strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN")))
	if s.token == "" {
		stored, _ := os.ReadFile(envPath("HF_TOKEN_PATH", filepath.Join(home, "token"))) // public weights need none
		s.token = strings.TrimSpace(string(stored))
	}
	return s
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

func envPath(variable, otherwise string) string {
	return cmp.Or(expandPath(os.Getenv(variable)), otherwise)
}

// expandPath replaces a leading ~ and the variables that are set, which a Dockerfile or a unit file leaves in a path.
func expandPath(path string) string {
	home, err := os.UserHomeDir()
	if err == nil && (path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/")) {
		path = filepath.Join(home, path[1:])
	}
	return os.Expand(path, func(name string) string { return cmp.Or(os.Getenv(name), "$"+name) })
}
