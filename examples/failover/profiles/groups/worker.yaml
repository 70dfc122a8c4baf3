hostname: worker-{n:02}
ip: 198.18.0.21-198.18.0.60
