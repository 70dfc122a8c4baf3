#!/bin/sh
# Runs each fuzz target in turn for FUZZTIME (default 10s), as `go test` takes
# one at a time. Arguments name packages; the default is all. A failing input is
# left in the package's testdata/fuzz, where `make test` finds it.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- ./...

# On a busy machine Go may report the end of -fuzztime as a failure, with no input.
only_ran_out() {
	case $1 in
	*'Failing input'* | *'seed corpus entry'*) return 1 ;;
	esac
	printf '%s\n' "$1" | grep -qx ' *context deadline exceeded'
}

dirs=$(go list -f '{{.Dir}}' "$@")
ran=0
failed=
IFS='
'
for dir in $dirs; do
	for target in $(find "$dir" -maxdepth 1 -name '*_test.go' -exec sed -n 's/^func \(Fuzz[[:alnum:]_]*\)(.*/\1/p' {} +); do
		package=.${dir#"$PWD"}
		ran=$((ran + 1))
		echo "== $package $target"
		# Go's own minute for shrinking each new input would use up a short run.
		if output=$(go test -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZTIME:-10s}" -fuzzminimizetime 20x \
			${FUZZPARALLEL:+"-parallel=$FUZZPARALLEL"} "$dir" 2>&1) || only_ran_out "$output"; then
			printf '%s\n' "$output" | grep '^fuzz: ' | tail -n 1
		else
			printf '%s\n' "$output"
			failed="$failed
  $package $target"
		fi
	done
done

if [ "$ran" -eq 0 ]; then
	echo "those packages have no fuzz target" >&2
	exit 1
fi
if [ -n "$failed" ]; then
	echo "failed:$failed" >&2
	exit 1
fi
echo "$ran targets passed"
