# Six servers with BMCs, on a VLAN where bootd is the only DHCP server.
interface: eth1
network:
  cidr: 198.18.0.0/24
  gateway: 198.18.0.254
dhcp:
  mode: server
  range: 198.18.0.100-198.18.0.199
# Add the line from your ~/.ssh/id_ed25519.pub to log in to machines.
ssh_authorized_keys: []
cluster:
  name: okd
  base_domain: example.com
  release: 4.19.0-okd-scos.19
