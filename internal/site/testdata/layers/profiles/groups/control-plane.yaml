hostname: cp-{n}
ip: 198.51.100.11-198.51.100.13
# A RAID 1 of the two SSDs, encrypted with each machine's own TPM.
disk: {rotational: false, min_size_gb: 400, mirror: true}
encrypt: tpm2
