group: storage
bmc: {address: "redfish://203.0.113.31"}
