# The smallest empty SSD that is large enough.
disk: auto
# Mini PCs have fewer cores than OKD asks for.
waive: cpu
