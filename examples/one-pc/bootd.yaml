# A whole cluster on one PC, on a network where bootd is the DHCP server.
interface: eth1
network:
  cidr: 198.18.0.0/24
  gateway: 198.18.0.254
dhcp:
  mode: server
  range: 198.18.0.100-198.18.0.199
# Add the line from your ~/.ssh/id_ed25519.pub to log in to the node.
ssh_authorized_keys: []
cluster:
  name: okd
  base_domain: example.com
  release: 4.19.0-okd-scos.19
  # With no bootstrap host, the one node bootstraps in place.
  control_planes: 1
