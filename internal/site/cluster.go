package site

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

const (
	metadataPath   = "cluster/metadata.json"
	kubeconfigPath = "cluster/auth/kubeconfig"
	inPlacePath    = "cluster/" + InPlaceName
	buildPath      = "cluster/build"
	copyAgain      = "copy it again from the directory of openshift-install"
)

var roleFiles = map[boot.Role]string{
	boot.RoleBootstrap:    "cluster/bootstrap.ign",
	boot.RoleControlPlane: "cluster/master.ign",
	boot.RoleWorker:       "cluster/worker.ign",
}

var clusterFiles = map[string]kind{
	roleFiles[boot.RoleBootstrap]:    ignitionFile,
	roleFiles[boot.RoleControlPlane]: ignitionFile,
	roleFiles[boot.RoleWorker]:       ignitionFile,
	inPlacePath:                      ignitionFile,
	buildPath:                        buildFile,
	metadataPath:                     metadataFile,
	kubeconfigPath:                   kubeconfigFile,
}

// startsCluster is true for the configs that hold a cluster's manifests and certificates.
func startsCluster(file string) bool {
	return asSection(file) == roleFiles[boot.RoleBootstrap] || asSection(file) == inPlacePath
}

func (l *loader) cluster(k *config.Cluster) Cluster {
	inForce := func(file string) *version { return l.inForce(k, file) }
	c := Cluster{ID: inForce(metadataPath).clusterID, Kubeconfig: inForce(kubeconfigPath).data, Ignition: map[boot.Role][]byte{}}
	bootstrap := inForce(roleFiles[boot.RoleBootstrap])
	if single := inForce(inPlacePath); single.data != nil {
		bootstrap = single
	}
	c.InPlace, c.Expires, c.Build = bootstrap.unpacked, bootstrap.expires, string(inForce(buildPath).data)
	c.Platform = bootstrap.platform
	if k.Listed() {
		c.dir = k.Dir()
	}
	for role, file := range roleFiles {
		if config := inForce(file).data; config != nil {
			c.Ignition[role] = config
		}
	}
	if c.InPlace != nil {
		delete(c.Ignition, boot.RoleBootstrap)
		delete(c.Ignition, boot.RoleControlPlane)
	}
	return c
}

func parseMetadata(file string, data []byte) (*version, error) {
	var metadata struct{ ClusterName, ClusterID, InfraID string }
	if json.Unmarshal([]byte(yamlfile.Decode(data)), &metadata) != nil {
		return nil, errors.New("is not whole, valid JSON: " + copyAgain)
	}
	v := &version{data: data, clusterID: cmp.Or(metadata.ClusterID, metadata.InfraID), clusterName: metadata.ClusterName}
	if v.clusterID == "" {
		v.warnings = []profiles.Fault{{File: file, Message: "has no clusterID, so installs cannot be told from another cluster's: " + copyAgain}}
	}
	return v, nil
}

// parseKubeconfig follows the current context to its cluster and user, since a
// kubeconfig that was cut short is still YAML.
func parseKubeconfig(data []byte) (*version, error) {
	data = []byte(yamlfile.Decode(data))
	config, err := clientcmd.Load(data)
	if err != nil {
		return nil, errors.New("is not a whole, valid kubeconfig: " + copyAgain)
	}
	context := cmp.Or(config.Contexts[config.CurrentContext], clientcmdapi.NewContext())
	cluster, user := config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo]
	if context.AuthInfo == "" {
		user = clientcmdapi.NewAuthInfo()
	}
	if cluster == nil || cluster.Server == "" || user == nil {
		return nil, errors.New("its current-context does not lead to a server and a user: " + copyAgain)
	}
	_, err = tls.X509KeyPair(user.ClientCertificateData, user.ClientKeyData)
	if err != nil && len(user.ClientCertificateData) > 0 {
		return nil, errors.New("its client certificate or key is damaged: " + copyAgain)
	}
	return &version{data: data}, nil
}

// Key tells one cluster from the next, even without a metadata.json.
func (c Cluster) Key() string {
	if c.ID != "" {
		return c.ID
	}
	return fmt.Sprintf("%x", sha256.Sum256(append([]byte(c.dir), c.Kubeconfig...)))
}
