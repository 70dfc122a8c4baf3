package okd

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/vincent-petithory/dataurl"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	masterPool = "master"
	workerPool = "worker"

	kubeconfigFile = "/etc/kubernetes/kubeconfig"
	// poolFile holds "pool NAME". The lab's virtual machines show it on their consoles.
	poolFile = "/etc/motd.d/10-pool"

	configNamespace = "openshift-machine-config-operator"
)

// serveConfigs is the machine config server. It answers 500 for any other pool.
func (b *boot) serveConfigs(ctx context.Context, api *core, pools ...string) error {
	return b.serve(ctx, 22623, &api.configServer, func(w http.ResponseWriter, r *http.Request) {
		pool, ok := strings.CutPrefix(r.URL.Path, "/config/")
		if !ok {
			http.NotFound(w, r)
			return
		}
		files, err := api.poolFiles(r.Context(), pool)
		if err != nil || !slices.Contains(pools, pool) {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
		for path, data := range files {
			file := types.File{Node: types.Node{Path: path}}
			file.Contents.Source = new(dataurl.EncodeBytes(data))
			config.Storage.Files = append(config.Storage.Files, file)
		}
		b.note("serving the %s config to %s", pool, r.RemoteAddr)
		_ = json.NewEncoder(w).Encode(config)
	})
}

// poolFiles gives a new node its pool and the node bootstrapper's credentials.
func (c *core) poolFiles(ctx context.Context, pool string) (map[string][]byte, error) {
	request, err := object(`{apiVersion: authentication.k8s.io/v1, kind: TokenRequest, metadata: {name: node-bootstrapper}, spec: {}}`)
	if err != nil {
		return nil, err
	}
	answer, err := c.admin.Resource(serviceAccounts).Namespace(configNamespace).Create(ctx, request, metav1.CreateOptions{}, "token")
	if err != nil {
		return nil, err
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "kubelet",
		Contexts:       map[string]*clientcmdapi.Context{"kubelet": {Cluster: "local", AuthInfo: "kubelet"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: fmt.Sprintf("https://api-int.%s:6443", c.domain), CertificateAuthorityData: c.serverCA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"kubelet": {Token: text(answer, "status", "token")}},
	})
	files := map[string][]byte{kubeconfigFile: kubeconfig, poolFile: []byte("pool " + pool)}
	maps.Copy(files, c.platformFiles)
	return files, err
}
