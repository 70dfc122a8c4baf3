# For each host that says "group: storage". It keeps the workers' numbering.
role: worker
rootDeviceHints: {model: BOSS, minSizeGigabytes: 200}
network:
  bond: [ens1f0, ens1f1]
labels:
  node-role.kubernetes.io/storage: ""
taints: [dedicated=storage:NoSchedule]
vars:
  contact: storage@example.com
