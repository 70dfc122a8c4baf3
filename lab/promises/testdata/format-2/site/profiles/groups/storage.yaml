role: worker
taints: dedicated=storage:NoSchedule
waive: [clock]
network: {mtu: 9000, bond: {members: [eth0, eth1], mode: active-backup, options: {miimon: 50}}}
