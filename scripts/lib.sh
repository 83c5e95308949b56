# Shared by the scripts that start real servers for the tests.

tools=${MALKIN_TOOLS:-$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.tools}
work=$(mktemp -d)
servers=()

cleanup() {
	[ ${#servers[@]} -eq 0 ] || kill "${servers[@]}" 2>/dev/null || true
	wait
	rm -rf "$work"
}
trap cleanup EXIT

# conda_install NAME PACKAGE...: installs from conda-forge into $tools/NAME, once.
conda_install() {
	[ -d "$tools/$1/bin" ] && return
	command -v micromamba >/dev/null || { echo "this needs micromamba, to install ${*:2} from conda-forge" >&2; exit 1; }
	micromamba create -y -q -p "$tools/$1" -c conda-forge "${@:2}" >/dev/null
}

# free_port: prints a loopback port on which nothing listens, below those that the kernel hands out.
free_port() {
	local port
	while port=$((12000 + RANDOM % 8000)); (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
	echo "$port"
}

# start NAME COMMAND...: runs a server until the script ends.
start() {
	"${@:2}" >"$work/$1.log" 2>&1 &
	servers+=($!)
}

# await URL: waits for a server to answer.
await() {
	for _ in $(seq 240); do
		curl -fs -o /dev/null "$1" && return
		sleep 0.5
	done
	fail "nothing answers at $1"
}

# fail MESSAGE: shows the ends of the logs, and stops.
fail() {
	tail -n 20 "$work"/*.log >&2
	echo "$1" >&2
	exit 1
}
