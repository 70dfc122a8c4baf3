# Three nodes and a bootstrap machine at home, where the router stays the DHCP server.
interface: eth0
network:
  cidr: 198.18.0.0/24
  gateway: 198.18.0.1
  # Your own server, which needs the cluster's records. Leave it out to use bootd's.
  dns: [198.18.0.53]
dhcp:
  mode: proxy
# Add the line from your ~/.ssh/id_ed25519.pub to log in to machines.
ssh_authorized_keys: []
cluster:
  name: lab
  base_domain: example.com
