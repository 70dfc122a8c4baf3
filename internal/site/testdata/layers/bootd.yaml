# A rack with a PXE VLAN of its own, where bootd is the DHCP server. The installed
# nodes are on VLAN 100, 198.51.100.0/24, whose router relays DHCP to bootd.
interface: eth1
network:
  cidr: 198.18.0.0/24
  gateway: 198.18.0.254
  # Your own server, which needs the cluster's records. Leave it out to use bootd's.
  dns: [198.18.0.53]
dhcp:
  mode: server
  range: 198.18.0.100-198.18.0.199
  subnets:
    - {cidr: 198.51.100.0/24, gateway: 198.51.100.254}
# Add the line from your ~/.ssh/id_ed25519.pub to log in to machines.
ssh_authorized_keys: []
cluster:
  name: okd
  base_domain: example.com
