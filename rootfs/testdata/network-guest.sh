#!/usr/bin/busybox sh
# The init of a guest whose NICs share one hub. NIC 9 plays the switch's side,
# in a namespace of its own; NetworkManager gets the others.
/usr/bin/busybox mkdir -p /proc /sys /dev /run/dbus /tmp /applets
/usr/bin/busybox mount -t proc proc /proc
/usr/bin/busybox --install -s /applets
export PATH=/usr/bin:/usr/sbin:/applets
trap 'tail -n 60 /tmp/log; poweroff -f' EXIT
set -e
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
modprobe -a virtio_pci virtio_net 8021q
modprobe bonding max_bonds=0

await() {
	for _ in $(seq 120); do
		if "$@" >/dev/null 2>&1; then return; fi
		sleep 1
	done
	echo "gave up on: $*"
	return 1
}
report() { echo "SAW $*"; }
has_address() { ip -4 address show "$1" | grep inet; }

switch=$(basename "$(dirname "$(grep -l 52:54:00:aa:bb:09 /sys/class/net/*/address)")")
unshare -n sleep 1000 &
namespace=$!
await sh -c "[ \$(readlink /proc/$namespace/ns/net) != \$(readlink /proc/1/ns/net) ]"
ip link set "$switch" netns $namespace
printf '%s\n' 'interface v100' 'start 198.18.0.100' 'end 198.18.0.110' 'lease_file /tmp/leases' \
	'option subnet 255.255.255.0' 'static_lease 52:54:00:aa:bb:01 198.18.0.11' >/tmp/udhcpd.conf
nsenter -t $namespace -n sh -ec "
	ip link set $switch up mtu 9000
	ip link add link $switch name v100 type vlan id 100
	ip link add link $switch name v200 type vlan id 200
	ip address add 198.18.0.254/24 dev v100
	ip address add 198.51.100.254/24 dev v200
	ip link set v100 up
	ip link set v200 up
	udhcpd /tmp/udhcpd.conf"

printf '%s\n' root:x:0:0::/:/bin/sh messagebus:x:100:100::/:/bin/false >/etc/passwd
printf '%s\n' root:x:0: messagebus:x:100: >/etc/group
dbus-uuidgen >/etc/machine-id
ln -s /run /var/run
{
	/usr/lib/systemd/systemd-udevd --daemon
	udevadm trigger --action=add --subsystem-match=net
	udevadm settle
	dbus-daemon --system --fork
} >/tmp/log 2>&1
NetworkManager --debug >>/tmp/log 2>&1 &

await has_address bond0.100
await has_address vlan200
for link in bond0 bond0.100 vlan200; do
	report $link "$(cat /sys/class/net/$link/address)" "$(cat /sys/class/net/$link/mtu)" \
		"$(has_address $link | awk '{print $2}')"
done
report profiles $(nmcli -g NAME connection show | grep -vx lo | sort)
await ping -c 1 -W 1 198.51.100.254
await ping -c 1 -W 1 -s 8900 198.18.0.254
await grep ' ' /sys/class/net/bond0/bonding/slaves
ip link set "$(cat /sys/class/net/bond0/bonding/active_slave)" down
await ping -c 1 -W 1 198.18.0.254
report failover "$(cat /sys/class/net/bond0/address)"
