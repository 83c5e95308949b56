// Package vectorguard turns off vector code that would crash, or give wrong results, on the processor at hand.
//
// GoMLX and Go's simd package read their switches as they are initialised. This package comes before them because
// Go initialises ready packages in the order of their paths: it waits only for syscall, and they wait for os as well.
// So it must import nothing that imports os.
package vectorguard
