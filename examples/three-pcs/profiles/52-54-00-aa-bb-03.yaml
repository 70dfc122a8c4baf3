role: control-plane
