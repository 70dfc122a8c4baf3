mac: "52:54:00:aa:bb:12"
role: control-plane
hostname: cp1
ip: 198.18.0.12
