# Each worker gets the next number: worker-01 is 198.51.100.21.
hostname: worker-{n:02}
ip: 198.51.100.21-198.51.100.60
