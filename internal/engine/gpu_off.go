//go:build !gpu

package engine

import (
	"fmt"

	"github.com/gomlx/compute"
)

// GPUBuild says whether this binary holds the GPU backend.
const GPUBuild = false

func openGPU() (compute.Backend, error) {
	return nil, fmt.Errorf("%w: this build runs on the CPU only; make gpu builds one that does not", ErrNoGPU)
}
