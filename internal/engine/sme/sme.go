// Package sme turns off GoMLX's code for Arm's matrix extension where it would give wrong results:
// that code takes the vectors to be 512 bits long, as on Apple's processors, and does not check.
//
// GoMLX reads the switch as it is initialised. This package comes before it because
// it imports only syscall and its path sorts before "os", which GoMLX waits for.
package sme
