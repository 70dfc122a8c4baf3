#!/bin/sh
# bootd makes its discovery image from this box's newest kernel, which Ubuntu
# lets only root read. This lets the group bootd read such kernels too.
[ -x /usr/bin/bootd ] || exit 0

for kernel in /boot/vmlinuz-*; do
	case $(stat -c '%G %A' "$kernel" 2>/dev/null) in
	"root -r"??------)
		chgrp bootd "$kernel" && chmod g+r "$kernel" && echo "bootd may now read $kernel" >&2
		;;
	esac
done
# A failure here would fail the kernel's install.
exit 0
