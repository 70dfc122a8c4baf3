interface: lo
network: {gateway: 127.213.0.254, forwarders: [127.213.0.253]}
dhcp:
  mode: server
  range: 127.213.0.100-127.213.0.199
  lease_time: 7d
  subnets: [{cidr: 127.214.0.0/24, range: 127.214.0.50-127.214.0.99, gateway: 127.214.0.1}]
discovery: {image: kickstart}
ssh_authorized_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f fixture]
install: {reboot: manual, build: 9.0.1-0}
cluster: {name: okd, base_domain: example.com, control_planes: 1, apps_domain: apps.example.org}
