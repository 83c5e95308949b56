#!/usr/bin/env bash
# Runs the commands of docs/guide.md in the current folder, which must be empty, and then the examples of the other pages.
# It prints what they print, and ends with a list of the commands whose output is not what the page shows.
# Needs bin/malkin, pip, zip, unzip, upx, yara, jq, curl and clamdscan, and port 8750.
REPO=$(cd "$(dirname "$0")/.." && pwd)
PATH=$REPO/bin:$PATH

if [ -n "$(ls -A)" ]; then
	echo "run $0 in an empty folder" >&2
	exit 2
fi
printed=$(mktemp)
trap 'jobs -p | xargs -r kill; wait; rm "$printed"' EXIT
differences=()
status=0

# check PAGE COMMAND SHOWN runs a command, and compares its output with what the page shows, in which ... stands for any text.
check() {
	printf '\n$ %s\n' "$2"
	(exit "$status") # so that $? is that of the page's last command
	eval "$2" >"$printed" 2>&1
	status=$?
	cat "$printed"

	local pattern
	pattern=$(sed 's/[^[:alnum:] .]/\\&/g; s/\.\.\./*/g' <<<"$3")
	# shellcheck disable=SC2053 # the right side is a pattern
	[[ $(<"$printed") == $pattern ]] || differences+=("${1#"$REPO"/}: $2")
}

# follow PAGE checks each command in the page's console blocks: a line that starts with $, and those that a backslash joins to it.
follow() {
	local line command='' shown=''
	while IFS= read -r -u 3 line; do
		if [[ $command == *\\ ]]; then
			command+=$'\n'$line
		elif [[ $line == '$ '* || $line == '```' ]]; then
			[ -z "$command" ] || check "$1" "$command" "$shown"
			command=${line#'$ '}
			command=${command#'```'}
			shown=''
		else
			shown+=$line$'\n'
		fi
	done 3< <(sed -n '/^```console$/,/^```$/p' "$1")
}

follow "$REPO/docs/guide.md"
for page in "$REPO"/README.md "$REPO"/docs/*.md; do
	case ${page##*/} in
	guide.md | behaviour.md | results.md | development.md) ;; # the last three need other data and servers
	*) follow "$page" ;;
	esac
done

if [ ${#differences[@]} -gt 0 ]; then
	printf '\nThese commands did not print what the manual shows:\n'
	printf '%s\n' "${differences[@]}"
	exit 1
fi
printf '\nEvery command printed what the manual shows.\n'
