# The smallest empty SSD that is large enough.
disk: auto
bmc:
  username: bootd
  password_file: secrets/bmc
  insecure: true
