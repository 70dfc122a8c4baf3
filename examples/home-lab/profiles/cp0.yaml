mac: "52:54:00:aa:bb:11"
role: control-plane
hostname: cp0
ip: 192.0.2.11
