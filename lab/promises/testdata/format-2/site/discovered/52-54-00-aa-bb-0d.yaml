# A draft by bootd. To install this machine, give it a role and move this file to profiles/.
#
# System:  Lab Frozen, serial SYS13
# CPU:     x86_64, 8 threads
# Memory:  32.0 GiB
# NIC:     eth0 52:54:00:aa:bb:0d
# NIC:     eth1 52:54:00:aa:cc:0d

mac: ["52:54:00:aa:bb:0d", "52:54:00:aa:cc:0d"]

# Change the next line, or add your own below it: bootstrap, control-plane or worker.
role: discovery

# Remove the # from the lines that you want, and fill in your own values.
#hostname: node-aabb0d
#ip: 198.18.0.11

# The disk to install to. Choose one, unless only one qualifies.
# vda: 447 GiB (480 GB) SSD, model unknown, serial DISK13, empty
#disk: {serial: DISK13}
