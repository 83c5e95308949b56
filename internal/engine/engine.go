// Package engine picks the GoMLX backend, and is the boundary at which GoMLX's
// panics become errors.
package engine

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/gobackend"

	_ "github.com/malkin-project/malkin/internal/engine/vectorguard" // before the backend starts
)

// Device is where the user wants the networks to run.
type Device string

// The devices. Auto, like the zero value, takes a GPU where there is one that works.
const (
	Auto Device = "auto"
	CPU  Device = "cpu"
	GPU  Device = "gpu"
)

// Engine is a backend that graphs are compiled for.
type Engine struct {
	compute.Backend
	GPU bool
	// gpuFailure is why [Auto] fell back to the CPU.
	gpuFailure error
}

// ErrNoGPU reports that this build or machine has no GPU to offer.
var ErrNoGPU = errors.New("no GPU is available")

// The probe of memory bandwidth would cost every start up to 512 MiB. The activation arena lies
// outside Go's heap and never gets back some buffers of a backward pass, so it grows with every step.
// Operations that each take every core are a tenth faster one after another than side by side.
const cpuOptions = "no_probe,activation_arena=false,ops_sequential"

var (
	openCPU  = sync.OnceValues(func() (compute.Backend, error) { return gobackend.New(cpuOptions) })
	openCore = sync.OnceValues(func() (compute.Backend, error) {
		backend, err := gobackend.New(cpuOptions)
		if err == nil {
			dropHelpers(backend)
		}
		return backend, err
	})
)

// dropHelpers makes a backend run each call on its caller's thread. The option for that, parallelism=0, prints to standard output,
// and the scheduler's type is internal to GoMLX. If its field is renamed, the backend is only slower, and a test fails.
func dropHelpers(backend compute.Backend) {
	field := reflect.ValueOf(backend).Elem().FieldByName("Scheduler")
	if !field.IsValid() {
		return
	}
	if scheduler, ok := field.Interface().(interface{ SetMaxParallelism(int) }); ok {
		scheduler.SetMaxParallelism(0)
	}
}

// OneCore returns a CPU backend for callers that each have a core, and so would only wait for each other's helper threads.
func OneCore() (compute.Backend, error) { return openCore() }

var gpu = sync.OnceValues(func() (backend compute.Backend, err error) {
	panicked := Guard(func() { backend, err = openGPU() })
	if err = errors.Join(err, panicked); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoGPU, err)
	}
	return backend, nil
})

// Open returns the process's engine for a device.
func Open(device Device) (Engine, error) {
	var gpuFailure error
	switch device {
	case GPU, Auto, "":
		backend, err := gpu()
		if err == nil || device == GPU {
			return Engine{Backend: backend, GPU: true}, err
		}
		gpuFailure = err
	case CPU:
	default:
		return Engine{}, fmt.Errorf("unknown device %q: use auto, cpu or gpu", device)
	}
	backend, err := openCPU()
	return Engine{Backend: backend, gpuFailure: gpuFailure}, err
}

// Guard runs code that builds or executes a graph, which reports errors by panic.
func Guard(f func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case error:
			err = cause
		default:
			err = fmt.Errorf("%v", cause)
		}
	}()
	f()
	return nil
}
