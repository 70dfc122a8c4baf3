# A file named for its MAC needs no mac line, and a host with one disk no disk line.
role: bootstrap
hostname: bootstrap
ip: 192.0.2.10
