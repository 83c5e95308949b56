// Package testkit makes the harmless inputs that tests share.
package testkit

import (
	"encoding/json"
	"hash/crc32"
	"math"
	"os"
	"testing"

	"github.com/malkin-project/malkin/internal/view"
)

// Bytes returns noise that depends on name alone. It and Floats give the values that reference/vectors.py does.
func Bytes(name string, n int) []byte {
	p, start := make([]byte, n), uint64(crc32.ChecksumIEEE([]byte(name)))<<32
	for i := range p {
		p[i] = byte(view.Mix(start + uint64(i)))
	}
	return p
}

// Floats returns noise from -1 to 1 that depends on name alone.
func Floats(name string, n int) []float32 {
	values, start := make([]float32, n), uint64(crc32.ChecksumIEEE([]byte(name)))<<32
	for i := range values {
		values[i] = float32(float64(view.Mix(start+uint64(i))>>40)/(1<<23) - 1)
	}
	return values
}

// Must returns v, and panics on an error, which fails the test with a trace.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Check panics on an error.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// JSON decodes a file.
func JSON[T any](path string) (v T) {
	Check(json.Unmarshal(Must(os.ReadFile(path)), &v))
	return v
}

// Close fails the test if any value is further than tolerance from the one wanted.
func Close[T float32 | float64](t testing.TB, what string, got, want []T, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: got %d values, want %d", what, len(got), len(want))
	}
	for i := range got {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance) {
			t.Fatalf("%s[%d] = %v, want %v within %g", what, i, got[i], want[i], tolerance)
		}
	}
}
