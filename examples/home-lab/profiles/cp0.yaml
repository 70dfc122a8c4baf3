mac: "52:54:00:aa:bb:11"
role: control-plane
hostname: cp0
ip: 198.18.0.11
