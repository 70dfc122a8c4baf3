#!/bin/sh
# Usage: make-certificates.sh DIR ADDRESS...
# Makes a CA, a certificate for etcd's members at these addresses, and one for bootd.
# They last ten years. Keep DIR/ca.key off the boxes.
set -eu
case "$#:${2-}" in
[01]:* | *[!0-9.:]*)
	echo "usage: make-certificates.sh DIR ADDRESS..., with each member's IPv4 address" >&2
	exit 2
	;;
esac
umask 077
mkdir "$1"
cd "$1"
shift
names=$(printf 'IP:%s,' "$@")

issue() {
	name=$1
	shift
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650 \
		-subj "/CN=$name" -keyout "$name.key" -out "$name.crt" "$@"
}

issue ca
set -- -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE
issue etcd "$@" -addext "subjectAltName=${names%,}" -addext extendedKeyUsage=serverAuth,clientAuth
issue bootd "$@" -addext extendedKeyUsage=clientAuth
