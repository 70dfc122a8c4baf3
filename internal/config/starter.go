package config

import "github.com/bootd/bootd/internal/yamlfile"

// Starter gives a commented bootd.yaml with every setting at its default. With
// no iface, that key is left for the operator to fill in.
func Starter(iface string) []byte {
	line := "interface:"
	if iface != "" {
		line += " " + yamlfile.Quote(iface)
	}
	return []byte(starterHead + line + starterRest)
}

const starterHead = `# bootd's settings. Only the interface is required. To use a setting, remove the
# first # of its line and of its section's. Then run "bootd check", and restart
# "bootd serve".

# The interface on the network that machines boot from; "ip address" lists them.
`

const starterRest = `

# What nodes are told, in every DHCP mode.
#network:
#  cidr: 192.0.2.0/24              # default: the interface's own
#  gateway: 192.0.2.254
#  dns: [192.0.2.53]
#  ntp: [192.0.2.123]              # with a cluster section, these two default to bootd
#  forwarders: [192.0.2.53]        # for bootd's DNS; default: this box's own resolvers
#  vlan: 100                       # only if the machines' ports carry the PXE VLAN tagged

# By default bootd is a proxy: the network's own DHCP server hands out addresses.
#dhcp:
#  mode: server                    # proxy (default), server or off
#  range: 192.0.2.100-192.0.2.199  # server only; without it, only profiles get addresses
#  lease_time: 12h
#  subnets:                        # networks behind DHCP relays
#    - {cidr: 198.51.100.0/24, range: 198.51.100.50-198.51.100.99, gateway: 198.51.100.1}

#http:
#  port: 8080                      # what machines talk to

#tftp:
#  max_block_size: 1388            # for a tunnel: its MTU less 32

# For machines that enforce Secure Boot; needs "bootd assets import secure-boot".
#secure_boot: false

# Files in assets/loaders to offer in place of bootd's iPXE.
#loader: []

#admin:
#  listen: 127.0.0.1:8081

#discovery:
#  image: auto                     # builtin, kickstart, or auto: kickstart once its assets are there
#  kernel: /boot/vmlinuz           # for builtin; default: the newest kernel on this box
#  modules: /lib/modules/VERSION   # that kernel's modules

# Who may log in to machines: a list of lines such as the one in ~/.ssh/id_ed25519.pub.
#ssh_authorized_keys: []

#install:
#  checks: enforce                 # warn: undersized hardware installs anyway
#  reboot: auto                    # manual: you restart machines yourself
#  build: 9.0.20250510-0           # the SCOS build of your release; default: the highest

#cluster:
#  name: okd
#  base_domain: example.com
#  release: 4.19.0-okd-scos.19
#  api_address: 192.0.2.2          # these two default to bootd's own address
#  ingress_address: 192.0.2.3
#  apps_domain: apps.example.org
#  control_planes: 3
#  approve_csrs: true
#  installer: /usr/local/bin/openshift-install  # default: the release's, found or fetched
#  pull_secret: pull-secret.json   # a file; OKD's own images need none
#  trust_bundle: ca.pem            # a file: who signed the proxy's or the mirror's certificate
#  proxy: {http: "http://proxy.example.com:3128", https: "http://proxy.example.com:3128", no_proxy: [.example.com]}
#  mirrors:
#    - {source: registry.example.org/okd/scos-release, mirrors: [mirror.example.com/okd]}
`
