mac: "52:54:00:aa:bb:13"
role: control-plane
hostname: cp2
ip: 198.18.0.13
# This one has two SSDs.
disk: {serial: S4EVNF0M002}
