mac: 52:54:00:aa:bb:06
role: worker
disk: /dev/disk/by-path/pci-0000:00:04.0
