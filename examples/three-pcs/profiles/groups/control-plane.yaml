# The first PC is cp-1 at 198.18.0.11, and so on.
hostname: cp-{n}
ip: 198.18.0.11-198.18.0.13
