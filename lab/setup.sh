#!/bin/sh
# Installs the programs that the lab runs on this machine (Debian 12). None of
# them starts a service. What runs in guests is unpacked into a cache instead.
set -eu

packages="btrfs-progs ntfs-3g
ca-certificates cpio dnsmasq-base dosfstools e2fsprogs fdisk ipxe-qemu kmod mtools
cryptsetup-bin gdisk xfsprogs nftables qemu-efi-aarch64 qemu-system-arm
ovmf qemu-system-x86 seabios squashfs-tools swtpm zstd
bind9-dnsutils libcap2 libgnutls30 libnettle8 libseccomp2
libfreeipmi17 libgssapi-krb5-2 libnss-wrapper libopenipmi0 libpopt0 libreadline8 libwrap0
atftp curl iproute2 libbsd0 libevent-2.1-7 libsnmp40 libuid-wrapper libxml2
ansible-core bash-completion bind9-utils chromium fonts-inter iptables libjansson4 rpm
liblog4cplus-2.0.5 liblua5.3-0 libmariadb3 libopentracing-c-wrapper0 libpq5 dnsperf wrk
openssl libnl-genl-3-200 libnftnl11"

if ! command -v apt-get >/dev/null; then
	echo "lab/setup.sh: the lab needs Debian 12, and this machine has no apt-get" >&2
	exit 1
fi

missing=
for package in $packages; do
	status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) || true
	[ "$status" = installed ] || missing="$missing $package"
done

# Guest packages are found through apt's lists, which container images leave out.
if [ -z "$missing" ] && ls /var/lib/apt/lists/*_Packages* >/dev/null 2>&1; then
	exit 0
fi

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq || echo "lab/setup.sh: some package lists could not be updated; trying with the rest" >&2
if [ -n "$missing" ]; then
	echo "Installing$missing"
	# shellcheck disable=SC2086
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
fi
