# It starts the cluster, and is then reinstalled as a worker.
role: bootstrap
then: worker
hostname: worker-00
ip: 198.18.0.20
bmc: {address: "redfish://203.0.113.20"}
