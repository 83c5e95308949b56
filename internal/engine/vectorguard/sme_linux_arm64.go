package vectorguard

import "syscall"

// GoMLX's code for Arm's matrix extension takes the vectors to be 512 bits long, as on Apple's processors, and does not check.
func init() {
	const getVectorLength, lengthMask = 64, 0xffff // PR_SME_GET_VL and PR_SME_VL_LEN_MASK
	if bytes, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, getVectorLength, 0, 0); errno == 0 && bytes&lengthMask != 512/8 {
		_ = syscall.Setenv("GOMLX_GO_SIMD_SME", "false") // it fails only for a malformed name
	}
}
