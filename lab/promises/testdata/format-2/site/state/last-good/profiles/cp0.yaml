mac: [52:54:00:aa:bb:02, 5254.00aa.cc02]
role: master
hostname: cp0
ip: 127.213.0.11
rootDeviceHints: {serialNumber: DISK2, minSizeGigabytes: 100}
bmc: {address: 'ipmi://127.213.0.250', username: admin, password_file: bmc-password}
