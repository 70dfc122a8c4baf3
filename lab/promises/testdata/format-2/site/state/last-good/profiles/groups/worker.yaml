hostname: worker-{n:02}
ip: 127.213.0.21-127.213.0.60
