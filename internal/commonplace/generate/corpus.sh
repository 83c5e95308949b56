#!/usr/bin/env bash
# Collects the harmless files that the table is made from.
#
#   corpus.sh DIR   fills DIR/corpus/ROLE/PACKAGE from packages.txt
#
# DIR/cache keeps each line's files, so that only new lines are fetched.
set -euo pipefail
export LC_ALL=C
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../../../scripts/packages.sh"

mkdir -p "${1:?usage: $0 DIR}/cache"
dir=$(cd "$1" && pwd)
work=$(mktemp -d -p "$dir")
trap 'rm -rf "$work"' EXIT

# unpack SOURCE PACKAGE VERSION: fills ./tree.
unpack() {
	local source platform detail
	IFS=: read -r source platform detail <<<"$1"
	case $source in
	deb) unpack_deb "$2=$3" ;;
	pip) unpack_wheel "$2==$3" "$platform" "$detail" ;;
	go) GOTOOLCHAIN=$3 GOOS=$platform GOARCH=$detail CGO_ENABLED=0 \
		go build -C "$here/testdata" -trimpath -ldflags=-w -o "$PWD/tree/program" "$2.go" ;;
	upx) unpack_deb "$2=$3" && pack ;;
	*) echo "unknown source $source" >&2 && exit 1 ;;
	esac
}

# pack: replaces UPX in ./tree with a file for each packable program, which holds it packed in every way.
pack() {
	local program method option
	mv tree/usr/bin/upx-ucl .
	rm -r tree && mkdir tree
	for program in "$dir"/corpus/packable/*/*; do
		install "$program" program
		for method in --nrv2b --nrv2d --nrv2e --lzma; do
			for option in -1 -7 --no-filter; do
				./upx-ucl -qqq -f "$method" "$option" -o packed program
				cat packed >>"tree/${program##*/}"
			done
		done
	done
}

# exports FILE: prints the names that a library exports, and its own name as imports spell it.
exports() {
	case $(head -c 2 "$1") in
	MZ) objdump -p "$1" | sed -n '/^\[Ordinal\/Name Pointer\]/,/^$/s/.* //p' ;;
	*) nm -D --defined-only --format=just-symbols "$1" ;;
	esac
	local name=${1##*/}
	echo "$name ${name^^} ${name^}"
}

# collect ROLE SOURCE PACKAGE VERSION COUNT PATTERN: fills ./files.
collect() {
	unpack "$2" "$3" "$4"
	mkdir files
	find tree -type f -size +0 -size -40M -regextype posix-extended -iregex ".*($6)" | hashed "$5" |
		while read -r sum path; do
			if [ "$1" = exports ]; then exports "$path"; else cat "$path"; fi >"files/${sum:0:16}"
		done
	[ -n "$(ls files)" ] || { echo "no file of $3 $4 matches $6" >&2; exit 1; }
}

rm -rf "$dir/corpus"
sed '/^#/d; /^$/d' "$here/packages.txt" | while read -r role source package version count pattern; do
	line="$role $source $package $version ${count:=8} ${pattern:=\.(exe|dll|pyd)}"
	cached=$dir/cache/$package-$(sha256sum <<<"$line" | cut -c 1-12)
	if [ ! -d "$cached" ]; then
		echo "$package $version ($source)"
		rm -rf "$work" && mkdir "$work" && cd "$work"
		collect "$role" "$source" "$package" "$version" "$count" "$pattern" </dev/null
		mv files "$cached"
	fi
	mkdir -p "$dir/corpus/$role/$package"
	ln -f "$cached"/* "$dir/corpus/$role/$package"
done
