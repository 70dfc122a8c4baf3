hostname: cp-{n}
ip: 198.51.100.11-198.51.100.13
disk: {rotational: false, min_size_gb: 400}
