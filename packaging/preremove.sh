#!/bin/sh
set -e

# dpkg says "remove" and rpm says 0. Anything else is an upgrade.
case $1 in
remove | 0)
	[ ! -d /run/systemd/system ] || systemctl stop bootd.service || true
	systemctl --quiet disable bootd.service || true
	echo "bootd's site, /var/lib/bootd, and its user are kept."
	;;
esac
