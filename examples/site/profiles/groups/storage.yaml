# Defaults for each host that says "group: storage".
role: worker
disk: /dev/disk/by-path/pci-0000:00:17.0-ata-1
