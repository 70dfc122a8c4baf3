disk: auto
network:
  vlan: 100
  mtu: 9000
  # The members are picked from each host's inventory.
  bond:
    mode: 802.3ad
    options: {lacp_rate: fast, xmit_hash_policy: layer3+4}
bmc:
  username: bootd
  password_env: BMC_PASSWORD
  insecure: true
labels:
  topology.kubernetes.io/zone: rack-4
vars:
  rack: "4"
  contact: ops@example.com
