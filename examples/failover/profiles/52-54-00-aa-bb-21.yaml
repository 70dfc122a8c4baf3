role: worker
bmc: {address: "redfish://203.0.113.21"}
