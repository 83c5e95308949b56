package engine

import (
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"
)

// String names the backend and its device. In a build that could use a GPU, it says why none opened.
func (e Engine) String() string {
	switch {
	case e.GPU:
		return "GoMLX " + e.Name() + ", on the GPU"
	case GPUBuild && e.gpuFailure != nil:
		return "GoMLX " + e.Name() + ", on the CPU, as " + e.gpuFailure.Error()
	}
	return "GoMLX " + e.Name() + ", on the CPU"
}

// Vectors names the vector instructions that the CPU backend uses, or says why it uses none.
func Vectors() string {
	info, ok := debug.ReadBuildInfo()
	switch {
	case !ok || !slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "GOEXPERIMENT" && slices.Contains(strings.Split(s.Value, ","), "simd")
	}):
		return "none: built without GOEXPERIMENT=simd, which makes the networks several times slower"
	case cpu.X86.HasAVX512:
		return "AVX-512"
	case cpu.X86.HasAVX2 && cpu.X86.HasFMA:
		return "AVX2"
	case runtime.GOARCH == "arm64":
		return "NEON"
	}
	return "none: this processor lacks AVX2 or FMA"
}
