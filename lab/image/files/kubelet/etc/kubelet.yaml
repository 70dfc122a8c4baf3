apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration

# As in templates/worker/01-worker-kubelet of openshift/machine-config-operator.
rotateCertificates: true
serverTLSBootstrap: true
authentication: {anonymous: {enabled: false}}
clusterDomain: cluster.local
clusterDNS: [172.30.0.10]

# The guest has no CRI-O, D-Bus or iptables, and its root filesystem is nearly full.
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
evictionHard: {memory.available: 100Mi}
volumePluginDir: /etc/kubernetes/kubelet-plugins/volume/exec
