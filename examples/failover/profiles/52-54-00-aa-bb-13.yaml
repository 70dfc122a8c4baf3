role: control-plane
bmc: {address: "redfish://203.0.113.13"}
