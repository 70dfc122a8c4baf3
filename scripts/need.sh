#!/bin/sh
# Usage: need.sh TOOLS_DIR go|cc|lint|kube|nfpm...
# Gets each tool that this machine lacks. The Makefile puts TOOLS_DIR/bin on PATH.
set -eu

go_version=1.26.8
lint_version=2.12.2
nfpm_version=2.48.0
tools=$1
shift
mkdir -p "$tools/bin"

has() {
	for program; do
		command -v "$program" >/dev/null || return 1
	done
}

apt_install() {
	sudo=
	[ "$(id -u)" = 0 ] || sudo=sudo
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# conda_install PACKAGE_SPEC PROGRAM...
conda_install() {
	spec=$1
	shift
	if ! has micromamba; then
		echo "need.sh: $spec comes from conda-forge: install micromamba, or put these on PATH: $*" >&2
		exit 1
	fi
	micromamba create --yes --quiet --prefix "$tools/$1" --channel conda-forge "$spec"
	for program; do
		ln -sf "$tools/$1/bin/$program" "$tools/bin/$program"
	done
}

# Debian 12's Go is too old to build bootd, but it can download a toolchain.
need_go() {
	minor=$(go env GOVERSION 2>/dev/null | sed -E 's/^go1\.([0-9]+).*/\1/') || true
	[ "${minor:-0}" -lt 26 ] || return 0
	echo "Installing Go $go_version in $tools"
	has go || apt_install golang-go ca-certificates
	toolchain=golang.org/toolchain@v0.0.1-go$go_version.linux-$(go env GOHOSTARCH)
	(cd / && go mod download "$toolchain")
	rm -rf "$tools/go"
	cp -r "$(go env GOMODCACHE)/$toolchain" "$tools/go"
	chmod -R u+w "$tools/go"
	chmod -R +x "$tools/go/bin" "$tools/go/pkg/tool"
	# A module's zip cannot hold other modules, so their go.mod files are renamed.
	find "$tools/go" -name _go.mod -execdir cp {} go.mod \;
	ln -sf "$tools/go/bin/go" "$tools/bin/go"
}

# The race detector needs a C compiler.
need_cc() { has gcc || apt_install gcc libc6-dev; }

need_lint() {
	if golangci-lint version 2>/dev/null | grep -q "version $lint_version "; then
		return 0
	elif has micromamba; then
		conda_install "golangci-lint=$lint_version" golangci-lint
	else
		GOBIN="$tools/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version"
	fi
}

need_kube() {
	has etcd etcdctl || conda_install etcd etcd etcdctl
	set -- kube-apiserver kube-controller-manager kube-scheduler kubelet
	has "$@" || conda_install kubernetes-server=1.34 "$@"
}

need_nfpm() {
	go version -m "$tools/bin/nfpm" 2>/dev/null | grep -q "nfpm/v2[[:space:]]v${nfpm_version}[[:space:]]" && return 0
	echo "Installing nfpm $nfpm_version in $tools"
	GOBIN="$tools/bin" go install "github.com/goreleaser/nfpm/v2/cmd/nfpm@v$nfpm_version"
}

for tool; do
	"need_$tool"
	hash -r
done
