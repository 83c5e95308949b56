//go:build gpu

package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/go-xla/compute/xla"
	"github.com/gomlx/go-xla/pjrt"
)

// GPUBuild says whether this binary holds the GPU backend.
const GPUBuild = true

// pluginVariable names the environment variable that holds the path of XLA's CUDA plugin.
const pluginVariable = "MALKIN_XLA_PLUGIN"

// xlaEnvironment holds settings that the libraries take only from the environment. The user's own values stay.
var xlaEnvironment = map[string]string{
	// TF32 would put float32 results a thousandth off the CPU's; speed comes from bfloat16 instead.
	// The backend's option covers matrix products alone, and this covers convolutions too.
	"NVIDIA_TF32_OVERRIDE": "0",
	// go-xla looks for NVIDIA's libraries one folder below where JAX installs them, and warns that they are missing.
	"GOPJRT_CUDA_CHECKS": "0",
	// XLA would log its progress to standard error.
	"TF_CPP_MIN_LOG_LEVEL": "3",
}

// openGPU uses XLA, not GoMLX's own CUDA backend, which trains ResNets wrongly and reports no error.
func openGPU() (compute.Backend, error) {
	for name, value := range xlaEnvironment {
		if _, set := os.LookupEnv(name); !set {
			_ = os.Setenv(name, value) // it fails only for a malformed name
		}
	}
	// The loader keeps its error for each thread, and go-xla reads it in a second call.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	plugin, err := findPlugin()
	if err != nil {
		return nil, err
	}
	if _, err := pjrt.GetPlugin(plugin); err != nil {
		return nil, fmt.Errorf("XLA's plugin does not load: %w; set %s to the path of xla_cuda_plugin.so", rootCause(err), pluginVariable)
	}
	backend, err := xla.New(plugin + ",notf32")
	if err != nil {
		return nil, fmt.Errorf("XLA's plugin loaded, but opened no device (%w); check that nvidia-smi lists a GPU, "+
			"that CUDA_VISIBLE_DEVICES allows it, and that the driver supports the plugin's CUDA version", rootCause(err))
	}
	return backend, nil
}

// findPlugin returns the plugin's absolute path, or the name of one in go-xla's own folders.
func findPlugin() (string, error) {
	path := os.Getenv(pluginVariable)
	if path == "" {
		if slices.Contains(xla.GetAvailablePlugins(), "cuda") {
			return "cuda", nil
		}
		return "", fmt.Errorf("XLA's CUDA plugin was not found; install jax[cuda13] with pip, and set %s to the path of its xla_cuda_plugin.so", pluginVariable)
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s names no file: %w", pluginVariable, err)
	}
	return filepath.Abs(path)
}

// rootCause drops go-xla's wrappers, which only repeat the plugin's path.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
