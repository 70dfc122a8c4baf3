hostname: cp-{n}
ip: 198.18.0.11-198.18.0.13
