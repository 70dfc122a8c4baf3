mac: "52:54:00:aa:bb:13"
role: control-plane
hostname: cp2
ip: 192.0.2.13
disk: {serial: S4EVNF0M002}
