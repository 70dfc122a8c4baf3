//go:build real

package prepare

import (
	"context"
	"net/url"
	"os"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootd/bootd/lab/kube"
)

func TestTheKubeconfigOpensAnAPIStartedFromBootstrapsFiles(t *testing.T) {
	path := os.Getenv("PATH")
	r := newRig(t, settings)
	r.ok()
	t.Setenv("PATH", path)
	files := r.bootstrap()
	tls := func(name string) []byte { return []byte(files["/opt/openshift/tls/"+name]) }
	server := &kube.Server{
		Dir: t.TempDir(), Address: "127.0.77.1",
		Serving:           kube.KeyPair{Cert: tls("kube-apiserver-lb-server.crt"), Key: tls("kube-apiserver-lb-server.key")},
		ClientCA:          tls("kube-apiserver-complete-client-ca-bundle.crt"),
		ServiceAccountKey: tls("service-account.key"),
	}
	r.must(server.Open())
	defer server.Close()
	r.must(server.Start())

	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(r.read("cluster/auth/kubeconfig")))
	r.must(err)
	api, err := url.Parse(config.Host)
	r.must(err)
	config.Host, config.ServerName = "https://"+server.Endpoint(), api.Hostname()
	client, err := dynamic.NewForConfig(config)
	r.must(err)
	// Only an administrator may list secrets.
	list := func(ctx context.Context) (bool, error) {
		_, err = client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).List(ctx, metav1.ListOptions{})
		return err == nil, nil
	}
	if wait.PollUntilContextTimeout(t.Context(), 250*time.Millisecond, 2*time.Minute, true, list) != nil {
		t.Fatalf("%v\n%s", err, server.Tails())
	}
}
