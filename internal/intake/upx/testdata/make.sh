#!/usr/bin/env bash
# Builds the made-up, harmless programs in this folder, packs them, and records what "upx -d" makes of them.
# It needs upx (these files are from 4.2.2), gcc and binutils-mingw-w64.
set -euo pipefail
out=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# functions: prints assembly for x86 of either width, with calls, jumps and branches for the filters to change.
functions() {
	echo .text
	for i in $(seq 0 199); do
		echo "f$i: cmp \$$((i * 7919)), %eax; {disp32} jne f$((i * 3 % 200)); call f$((i % 7)); {disp32} jmp f$((i * 11 % 200))"
	done
	echo '.data; .rept 600; .ascii "a made-up and harmless program "; .endr'
}

# windows NAME TRIPLE POINTER: a library with imports by name and by ordinal, exports, relocations and resources.
windows() {
	printf 'LIBRARY KERNEL32.dll\nEXPORTS\nSleep\nGetTickCount\n' >kernel.def
	printf 'LIBRARY madeup.dll\nEXPORTS\nnumbered @7 NONAME\n' >madeup.def
	printf 'EXPORTS\nfirst\nsecond\nnap = KERNEL32.Sleep\n' >own.def
	printf '1 24 { "<assembly/>" }\n2 24 { "a second manifest" }\nNOTE RCDATA { "a compressed resource" }\n' >own.rc
	for library in kernel madeup; do "$2-dlltool" --no-leading-underscore -d $library.def -l $library.a; done
	"$2-windres" --preprocessor=cat own.rc resources.o
	{
		functions
		echo "$3 f1, f2; .skip 5000; $3 f3"
		echo '.text; .globl start, first, second; start: first: call Sleep; call GetTickCount; second: call numbered; ret'
	} | "$2-as" -o own.o
	"$2-ld" --no-leading-underscore --no-insert-timestamp -s -shared -e start -o "$1" own.o resources.o own.def kernel.a madeup.a
}

# linux NAME BITS OPTION...
linux() {
	{
		functions
		echo '.section .rodata; .rept 600; .ascii "made-up constants "; .endr'
		echo '.text; .globl _start, _init; _start: _init: ret; .rept 3000; call f5; .endr'
	} | gcc "-m$2" -nostdlib -x assembler -o "$1" "${@:3}" -
}

pack() {
	upx -qqq "${@:3}" -o "$2" "$1"
	upx -qqq -d -o "$2.unpacked" "$2"
	install -m 644 "$2" "$out"
	sha256sum "$2.unpacked" >>sums
}

windows pe32 i686-w64-mingw32 .long
windows pe64 x86_64-w64-mingw32 .quad
linux elf32 32 -static
linux elf64 64 -static
linux library 64 -shared
# UPX goes by the machine and the flags in the header. For ARM, NRV's flags come in bytes.
cp elf32 arm
printf '\x28' | dd of=arm bs=1 seek=18 conv=notrunc status=none
printf '\x05' | dd of=arm bs=1 seek=39 conv=notrunc status=none
for method in nrv2b nrv2d nrv2e lzma; do
	pack pe32 pe32-$method --$method
	pack pe64 pe64-$method --$method
done
pack pe32 pe32-filter16 --filter=0x16
pack elf32 elf32-nrv2e --nrv2e
pack elf64 elf64-nrv2b --nrv2b
pack elf64 elf64-lzma --lzma
pack arm arm-nrv2b --nrv2b
pack arm arm-nrv2e --nrv2e
pack library library-nrv2d --nrv2d
cp sums "$out/SHA256SUMS"
