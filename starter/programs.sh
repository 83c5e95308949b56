#!/usr/bin/env bash
# Collects harmless files from Debian and PyPI packages for the starter model.
#
#   programs.sh background DIR   files that it trains on
#   programs.sh held-out DIR     programs from other packages, that it is measured on
set -euo pipefail
. "$(dirname "$0")/../scripts/packages.sh"

case "${1:-}" in
background)
	each=45
	debs="libwine nsis-common win32-loader gzip-win32 libz-mingw-w64 libgcrypt-mingw-w64-dev ipxe
		libmono-corlib4.5-dll libmono-system4.0-cil mono-devel libnewtonsoft-json5.0-cil
		coreutils util-linux perl-base libc6 busybox-static libc6-arm64-cross libc6-i386"
	wheels="pywin32==306 numpy==1.24.4 pillow==9.5.0 setuptools==65.5.0 pythonnet==3.0.3 pygame==2.5.2
		pyinstaller==5.13.2 pycryptodome==3.19.0 lxml==4.9.3 py2exe==0.13.0.1"
	;;
held-out)
	each=150
	debs="gdb-mingw-w64-target cpio-win32 gpgv-win32 libassuan-mingw-w64-dev gcc-mingw-w64-i686-win32-runtime
		mono-utils mono-mcs mono-xbuild keepass2 nuget libnunit-core2.6.3-cil libgtk2.0-cil libmono-cecil-cil
		binutils-x86-64-linux-gnu netpbm git openssh-client iproute2 postgresql-15 libpython3.11-stdlib
		gstreamer1.0-plugins-good vlc-plugin-base e2fsprogs libc6-mips-cross"
	wheels="pyqt5-qt5==5.15.2 pyqt5==5.15.10 scipy==1.9.1 pandas==1.5.3 wxpython==4.2.2 matplotlib==3.7.5 cx-freeze==6.15.16
		cmake==3.27.9 ninja==1.11.1.1 distlib==0.3.8 scikit-learn==1.1.2 cython==3.0.8 pyzmq==25.1.2 debugpy==1.8.0"
	;;
*)
	echo "usage: $0 background|held-out DIR" >&2
	exit 2
	;;
esac
mkdir -p "$2"
out=$(cd "$2" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# keep PACKAGE: copies an unpacked package's programs, picked by hash so that the choice is fixed.
keep() {
	find tree -type f -size +4k -size -20M -print0 | xargs -0 -r file -N -F $'\t' >types
	{
		awk -F '\t' '$2 ~ /^ (PE32|MS-DOS exec|ELF)/ { print $1 }' types | hashed "$each"
		# Scans meet documents and data too, so the background has a few.
		[ "$mode" = held-out ] || awk -F '\t' '$2 !~ /^ (PE32|MS-DOS exec|ELF)/ { print $1 }' types | hashed 4
	} | while read -r sum path; do cp "$path" "$out/$1-${sum:0:12}"; done
	rm -rf tree
}

mode=$1
for deb in $debs; do
	unpack_deb "$deb"
	keep "$deb"
done
for wheel in $wheels; do
	unpack_wheel "$wheel" win32 3.9
	keep "${wheel%==*}"
done
chmod -x "$out"/*
echo "$(find "$out" -type f | wc -l) files in $out"
