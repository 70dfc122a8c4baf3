# A VM, with one NIC and no Redfish.
role: bootstrap
hostname: bootstrap
ip: 198.51.100.10
network: {bond: none}
bmc: {address: "ipmi://203.0.113.10:6230"}
