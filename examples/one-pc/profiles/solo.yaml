mac: "52:54:00:aa:bb:11"
role: control-plane
hostname: solo
# api, api-int and *.apps all lead to this address.
ip: 198.18.0.11
