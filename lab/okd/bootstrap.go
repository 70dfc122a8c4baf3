package okd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/kube"
)

// Where bootstrap.ign puts things.
const (
	tlsDir        = "/opt/openshift/tls/"
	adminFile     = "/opt/openshift/auth/kubeconfig"
	schedulerFile = "/opt/openshift/manifests/cluster-scheduler-02-config.yml"
)

// core is the cluster's own state: its API server, and what bootstrap.ign gave
// it. The server is on the loopback of the machine that started it, and
// outlives that boot as if the control plane had taken it over.
type core struct {
	cluster *Cluster
	server  *kube.Server
	host    *lab.Host
	admin   *dynamic.DynamicClient
	// raw is admin for the paths that are no resource.
	raw *rest.RESTClient
	// etcd is nil unless RunControlPlane was called. Then host is the cluster's servers.
	etcd *etcd
	// domain is <name>.<base>, and serverCA vouches for the API.
	domain   string
	serverCA []byte
	compact  bool
	shape
	// inPlace is true for a single node that bootstraps in place.
	inPlace bool

	// platformFiles are those that every node gets of bootstrap's.
	platformFiles map[string][]byte

	signer, configServer, ingressCA, router tls.Certificate

	// applied has each manifest's last text. It belongs to the operators' goroutine.
	applied  map[string]string
	complete atomic.Bool
	// killed is true if the server was ended on purpose.
	killed atomic.Bool

	// delayedHA is true if bootstrap has delayedHAFile, and rendered once renderConfigs has run.
	delayedHA bool
	rendered  atomic.Bool
}

// bootkube serves the API and machine configs until the control plane does.
func (b *boot) bootkube() error {
	c := b.cluster
	if api := c.api(); api != nil && api.complete.Load() {
		return nil
	} else if api != nil {
		return faultf("a bootstrap host has started while another was at work")
	}
	serving, stop := context.WithCancel(b.ctx)
	defer stop()
	api, err := b.startAPI(serving, b.system.files)
	if err != nil {
		return err
	}
	if err := b.serveConfigs(serving, api, masterPool); err != nil {
		return err
	}
	b.note("serving the API and the control plane's config")
	c.running.Go(api.operate)

	for !api.complete.Load() && sleep(b.ctx, pace) {
		if err := api.approveAll(b.ctx); err != nil {
			b.note("approve: %v", err)
		}
	}
	b.note("bootkube has ended")
	return nil
}

// startAPI starts the cluster from bootstrap's files, and answers for its API until
// serving ends.
func (b *boot) startAPI(serving context.Context, files map[string][]byte) (*core, error) {
	c := b.cluster
	if err := c.pass(b.ctx, StartAPI); err != nil {
		return nil, err
	}
	api, err := newCore(c, cmp.Or(c.servers, b.host), files)
	if err != nil {
		return nil, faultf("bootstrap.ign: %w", err)
	}
	if err := b.checkBootstrap(api.machineNetwork, time.Since(api.signer.Leaf.NotBefore)); err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.core = api
	c.mu.Unlock()
	if api.etcd != nil {
		err = b.startControlPlane(api, files)
	} else {
		err = errors.Join(b.host.Within(api.server.Open), api.server.Start())
	}
	if err != nil {
		return nil, fault{err}
	}
	if err := b.serveAPI(serving, api); err != nil {
		return nil, err
	}
	for _, manifest := range append(foundations(), string(files[clusterConfigFile])) {
		if err := b.retry(func() error { return kube.Apply(b.ctx, api.admin, manifest) }); err != nil {
			return nil, err
		}
	}
	return api, nil
}

func newCore(cluster *Cluster, host *lab.Host, files map[string][]byte) (*core, error) {
	var errs []error
	file := func(path string) []byte {
		if len(files[path]) == 0 {
			errs = append(errs, fmt.Errorf("%s is missing", path))
		}
		return files[path]
	}
	pair := func(name string) kube.KeyPair {
		return kube.KeyPair{Cert: file(tlsDir + name + ".crt"), Key: file(tlsDir + name + ".key")}
	}
	certificate := func(name string) tls.Certificate {
		pem := pair(name)
		cert, err := tls.X509KeyPair(pem.Cert, pem.Key)
		errs = append(errs, err)
		return cert
	}
	c := &core{
		cluster: cluster, host: host, applied: map[string]string{},
		signer: certificate("kubelet-signer"), configServer: certificate("machine-config-server"),
		server: &kube.Server{
			Dir: cluster.dir, Address: "127.0.0.1", Launch: host.Launch,
			Serving:           pair("kube-apiserver-lb-server"),
			ClientCA:          file(tlsDir + "kube-apiserver-complete-client-ca-bundle.crt"),
			ServiceAccountKey: file(tlsDir + "service-account.key"),
		},
	}
	c.platformFiles = map[string][]byte{}
	for _, path := range onPremFiles {
		c.platformFiles[path] = file(path)
	}
	_, c.delayedHA = files[delayedHAFile]
	var scheduler struct {
		Spec struct{ MastersSchedulable bool }
	}
	errs = append(errs, yaml.Unmarshal(file(schedulerFile), &scheduler))
	c.inPlace = files[masterFile] != nil
	c.compact = scheduler.Spec.MastersSchedulable
	config, err := clientcmd.RESTConfigFromKubeConfig(file(adminFile))
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, err
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	if c.shape, err = readShape(files); err != nil {
		return nil, err
	}
	_, c.domain, _ = strings.Cut(server.Hostname(), ".")
	c.serverCA = config.CAData
	if c.ingressCA, c.router, err = ingressCertificates(c.domain); err != nil {
		return nil, err
	}
	if cluster.servers != nil {
		if c.etcd, err = newEtcd(c); err != nil {
			return nil, err
		}
	}
	c.raw, err = newRESTClient(config, c.dial)
	c.admin = dynamic.New(c.raw)
	return c, err
}

// dial reaches the API server as a pod does, past DNS and the balancer.
func (c *core) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	return dialFrom(ctx, c.host, network, c.server.Endpoint())
}

func newClient(config *rest.Config, dial func(context.Context, string, string) (net.Conn, error)) (*dynamic.DynamicClient, error) {
	raw, err := newRESTClient(config, dial)
	return dynamic.New(raw), err
}

func newRESTClient(config *rest.Config, dial func(context.Context, string, string) (net.Conn, error)) (*rest.RESTClient, error) {
	config = dynamic.ConfigFor(config)
	config.Dial, config.Proxy, config.QPS, config.WarningHandler = dial, noProxy, -1, rest.NoWarnings{}
	config.Timeout = requestTimeout
	return rest.UnversionedRESTClientFor(config)
}
