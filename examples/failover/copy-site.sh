#!/bin/sh
# Usage: copy-site.sh [--force] BOX [RSYNC_OPTION...]
# Copies this box's site to another box. Without --force, this box must be active and have
# the site's files. What the copy replaces or deletes there is kept in /var/backups.
set -eu
if [ "${1-}" = --force ]; then
	shift
	# A box without a site would delete the other's.
	[ -s /var/lib/bootd/bootd.yaml ] && [ -n "$(find /var/lib/bootd/profiles -type f 2>/dev/null)" ] || {
		echo "copy-site.sh: this box has no bootd.yaml or no profiles: run this on the box that has the site" >&2
		exit 1
	}
else
	bootd failover check --active
fi
box=${1:?name the other box}
shift
kept=/var/backups/bootd-$(date +%Y%m%d-%H%M%S)
rsync --archive --delete --itemize-changes --backup --backup-dir="$kept" --rsync-path="mkdir -p -m 700 $kept && rsync" \
	--exclude=/state --exclude=/discovered --exclude=/assets/builtin --exclude=/before-restore \
	"$@" /var/lib/bootd/ "$box:/var/lib/bootd/"
echo "Copied to $box. Anything that was replaced or deleted there is in $kept."
