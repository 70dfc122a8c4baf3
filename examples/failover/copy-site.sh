#!/bin/sh
# Usage: copy-site.sh [--force] BOX [RSYNC_OPTION...]
# Copies this box's site to another box. Without --force, this box must be active and have
# the site's files. What the copy replaces or deletes there is kept in /var/backups.
set -eu
if [ "${1-}" = --force ]; then
	shift
else
	bootd failover check --active
fi
box=${1:?name the other box}
shift
kept=/var/backups/bootd-$(date +%Y%m%d-%H%M%S)
rsync --archive --delete --backup --backup-dir="$kept" --rsync-path="mkdir -p -m 700 $kept && rsync" \
	--exclude=/state --exclude=/discovered --exclude=/assets/builtin --exclude=/before-restore \
	"$@" /var/lib/bootd/ "$box:/var/lib/bootd/"
