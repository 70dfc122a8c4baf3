# Either port may boot this host. Its role and disk come from its group.
mac: ["52:54:00:aa:bb:21", "52:54:00:aa:bb:22"]
group: storage
hostname: store0
ip: 192.0.2.21
