# The rack, on two boxes at 198.18.0.2 and 198.18.0.3, with a third voter at 198.18.0.4.
# Both boxes have these same files. See docs/failover.md.
interface: eth1
network:
  cidr: 198.18.0.0/24
  gateway: 198.18.0.254
dhcp:
  mode: server
  range: 198.18.0.100-198.18.0.199
store:
  etcd:
    endpoints: [https://198.18.0.2:2379, https://198.18.0.3:2379, https://198.18.0.4:2379]
    tls: {ca: secrets/ca.crt, cert: secrets/bootd.crt, key: secrets/bootd.key}
failover:
  address: 198.18.0.1
cluster:
  name: okd
  base_domain: example.com
  release: 4.19.0-okd-scos.19
