# A spare machine or VM that starts the cluster. A file named for its MAC needs no mac line.
role: bootstrap
hostname: bootstrap
ip: 198.18.0.10
