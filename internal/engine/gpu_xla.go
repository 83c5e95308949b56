//go:build gpu

package engine

import (
	"cmp"
	"fmt"
	"os"

	"github.com/gomlx/compute"
	"github.com/gomlx/go-xla/compute/xla"
)

// GPUBuild says whether this binary holds the GPU backend.
const GPUBuild = true

// openGPU uses XLA, not GoMLX's own CUDA backend, which trains ResNets wrongly and reports no error.
func openGPU() (backend compute.Backend, err error) {
	// TF32 would put float32 results a thousandth off the CPU's; speed comes from bfloat16 instead.
	// The option covers matrix products alone, and NVIDIA's variable convolutions too.
	if _, set := os.LookupEnv("NVIDIA_TF32_OVERRIDE"); !set {
		_ = os.Setenv("NVIDIA_TF32_OVERRIDE", "0") // it fails only for a malformed name
	}
	config := cmp.Or(os.Getenv("MALKIN_XLA_PLUGIN"), "cuda") + ",notf32"
	if panicked := Guard(func() { backend, err = xla.New(config) }); panicked != nil {
		err = panicked
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w; set MALKIN_XLA_PLUGIN to the path of xla_cuda_plugin.so", ErrNoGPU, err)
	}
	return backend, nil
}
