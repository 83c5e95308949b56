//go:build goexperiment.simd

package vectorguard

import (
	"simd/archsimd"
	"syscall"
)

// Go's simd package uses instructions of AVX2 and FMA wherever there is AVX, and GoMLX uses FMA wherever there is AVX2.
// Older processors have AVX alone, and some virtual machines hide FMA.
func init() {
	if !archsimd.X86.AVX() || archsimd.X86.AVX2() && archsimd.X86.FMA() {
		return
	}
	// Of two settings with one name, the later holds. Setenv fails only for a malformed name.
	settings, _ := syscall.Getenv("GODEBUG")
	_ = syscall.Setenv("GODEBUG", settings+",simd=0")
	_ = syscall.Setenv("GOMLX_GO_SIMD_AVX2", "false")
	_ = syscall.Setenv("GOMLX_GO_SIMD_AVX512", "false")
}
