role: bootstrap
ip: 127.213.0.10
