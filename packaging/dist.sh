#!/bin/sh
# Usage: dist.sh OUTPUT_DIR VERSION ARCH...
# Makes the archives and packages. `make dist` runs it, after `make build`.
set -eu
umask 022
export LC_ALL=C

if [ $# -lt 3 ]; then
	echo "dist.sh: no architecture was named: set ARCHES to amd64, arm64 or both" >&2
	exit 1
fi
output=$(realpath -m "$1")
version=$2
shift 2
for arch; do
	case $arch in
	amd64 | arm64) ;;
	*)
		echo "dist.sh: bootd has no packages for $arch: set ARCHES to amd64, arm64 or both" >&2
		exit 1
		;;
	esac
done

# Every date is the commit's, so that one commit always gives the same bytes.
: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct 2>/dev/null || date +%s)}"
PACKAGE_VERSION=$(packaging/version.sh "$version" "$SOURCE_DATE_EPOCH")
export SOURCE_DATE_EPOCH PACKAGE_VERSION

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/bootd-$PACKAGE_VERSION
mkdir -p "$work/out" "$tree/completions" "$tree/man1" "$tree/systemd"

# module_notices prints the licences of Go and of each module that is linked in.
module_notices() {
	{
		echo "Go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/bootd ./inventory-agent | sort -u
	} | while read -r module dir; do
		find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort |
			while read -r file; do
				printf '\n===== %s: %s =====\n\n' "$module" "${file##*/}"
				cat "$file"
			done
	done
}

install -m 644 LICENSE "$tree"
install -m 644 internal/loader/NOTICE "$tree/NOTICE.ipxe"
module_notices >"$tree/NOTICE.modules"
install -m 644 packaging/bootd.service packaging/sysusers.conf "$tree/systemd"
TZ=UTC go test ./cmd/bootd -run '^TestManual$' -man "$tree/man1"
gzip -9n "$tree"/man1/*.1
for shell in bash zsh fish; do
	bin/bootd completion $shell >"$tree/completions/bootd.$shell"
done
bin/bootd schema --out "$tree/schemas" >/dev/null
cat "$tree/LICENSE" "$tree/NOTICE.ipxe" "$tree/NOTICE.modules" >"$work/copyright"
install -m 755 packaging/post*.sh packaging/preremove.sh packaging/kernel-hook.sh "$work"
cp packaging/nfpm.yaml "$work"

for arch; do
	GOOS=linux GOARCH=$arch go build -tags agents -ldflags "-s -w -X main.version=$version" -o "$tree/bootd" ./cmd/bootd
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
		-czf "$work/out/bootd-$PACKAGE_VERSION-linux-$arch.tar.gz" "${tree##*/}"
	for format in deb rpm; do
		(cd "$tree" && ARCH=$arch nfpm package --config ../nfpm.yaml --packager $format --target ../out >/dev/null)
	done
done

cd "$work/out"
sha256sum bootd* >SHA256SUMS
mkdir -p "$output"
rm -f "$output"/bootd[-_]*.deb "$output"/bootd-*.rpm "$output"/bootd-*.tar.gz
mv ./* "$output"
cut -d ' ' -f 3 "$output/SHA256SUMS"
