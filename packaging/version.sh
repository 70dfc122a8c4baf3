#!/bin/sh
# Usage: version.sh DESCRIPTION COMMIT_TIME
# Turns what `git describe` says into a version that dpkg and rpm accept, and
# that both sort in the order of the commits.
set -eu

case $1 in
v[0-9]*.* | [0-9]*.*) version=${1#v} ;;
*) version=0.0.0+$(date -u -d "@$2" +%Y%m%d%H%M%S)${1:+.$1} ;;
esac
# Commits after a tag sort after it, and a prerelease before its release.
echo "$version" | sed -E 's/-([0-9]+)-g([0-9a-f]+)/+\1.g\2/; s/-dirty$/+dirty/; s/^([0-9.]+)-/\1~/; s/[^A-Za-z0-9.+~]/./g'
