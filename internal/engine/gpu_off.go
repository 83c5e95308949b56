//go:build !gpu

package engine

import (
	"errors"

	"github.com/gomlx/compute"
)

// GPUBuild says whether this binary holds the GPU backend.
const GPUBuild = false

func openGPU() (compute.Backend, error) {
	return nil, errors.New("this build runs on the CPU only; make gpu builds one that does not")
}
