#!/bin/sh
# Runs after an install or an upgrade, of the .deb and of the .rpm.
set -e

systemd-sysusers bootd.conf
# The site is no part of the package, so that no removal takes it.
[ -e /var/lib/bootd ] || install -d -o bootd -g bootd -m 0750 /var/lib/bootd
[ ! -x /etc/kernel/postinst.d/bootd ] || /etc/kernel/postinst.d/bootd

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	systemctl try-restart bootd.service || echo "bootd did not start again: see journalctl -u bootd" >&2
fi

if [ ! -e /var/lib/bootd/bootd.yaml ]; then
	cat <<-EOF
		bootd is installed, and serves nothing until you choose its interface:
		  sudo bootd init
		  sudo bootd doctor
		  sudo systemctl enable --now bootd
	EOF
fi
