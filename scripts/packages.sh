# Shared by the scripts that collect harmless files from Debian and PyPI.
# Each works in the current folder, which should be an empty one.

# unpack_deb NAME[=VERSION]: unpacks a Debian package into ./tree.
unpack_deb() {
	apt-get -qq download "$1" 2>/dev/null || { echo "cannot download $1" >&2; exit 1; }
	dpkg-deb -x ./*.deb tree
	rm ./*.deb
}

# unpack_wheel NAME==VERSION PLATFORM PYTHON_VERSION: unpacks a wheel into ./tree.
unpack_wheel() {
	python3 -m pip download -q --disable-pip-version-check --no-deps --only-binary :all: \
		--platform "$2" --python-version "$3" "$1"
	unzip -q ./*.whl -d tree
	rm ./*.whl
}

# hashed N: reads paths, and prints "SHA256 PATH" for N distinct files, picked by hash so that the choice is fixed.
hashed() { xargs -d '\n' -r sha256sum | sort -u -k1,1 | sed -n "1,$1p"; }
