package okd

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net"
	"net/netip"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootd/bootd/lab/kube"
)

// The signers of a kubelet's two certificates.
const (
	ClientSigner  = "kubernetes.io/kube-apiserver-client-kubelet"
	ServingSigner = "kubernetes.io/kubelet-serving"
)

// A Request is a certificate signing request, and who sends it.
type Request struct {
	// AsNode sends it with the node's certificate, and not the bootstrapper's token.
	AsNode    bool
	Signer    string
	Subject   pkix.Name
	Names     []string
	Addresses []net.IP
	Usage     string
}

// ClientRequest gives a kubelet's first request.
func ClientRequest(node string) Request {
	return Request{
		Signer: ClientSigner, Usage: "client auth",
		Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
	}
}

// ServingRequest gives a kubelet's second request.
func ServingRequest(node string, addresses ...net.IP) Request {
	return Request{
		AsNode: true, Signer: ServingSigner, Usage: "server auth",
		Subject: ClientRequest(node).Subject, Names: []string{node}, Addresses: addresses,
	}
}

// A kubelet reaches the API only through api-int.
type kubelet struct {
	*boot
	address            netip.Addr
	key                *ecdsa.PrivateKey
	bootstrapper, self *dynamic.DynamicClient
}

// kubelet joins the cluster, and then starts what runs on the node.
func (b *boot) kubelet(name string) error {
	if b.kubeletIsDisabled() {
		b.runs.Store(NoKubelet)
		return nil
	}
	b.runs.Store(Kubelet)
	pool := b.system.pool()
	config, err := clientcmd.RESTConfigFromKubeConfig(b.system.files[kubeconfigFile])
	if err != nil {
		return faultf("%s: %w", kubeconfigFile, err)
	}
	k := &kubelet{boot: b}
	if k.address, err = b.nodeIP(); err != nil {
		return err
	}
	if err := b.retry(b.checkSearchDomain); err != nil {
		return err
	}
	disk := b.system
	if disk.kubeletKey == nil {
		if disk.kubeletKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return fault{err}
		}
	}
	k.key = disk.kubeletKey
	if k.bootstrapper, err = newClient(config, b.dial); err != nil {
		return fault{err}
	}
	api := b.cluster.api()
	if pool == masterPool && api.etcd != nil {
		b.spawn(func() error { return b.etcdPod(api.etcd, name, k.address) })
	}
	// A node that has joined has its static pods on disk, and they need no certificate.
	servesAPI, joined := pool == masterPool && !api.inPlace, len(disk.clientCert) > 0
	if servesAPI && joined {
		if err := b.serveAPI(b.ctx, api); err != nil {
			return err
		}
	}
	if err := b.cluster.pass(b.ctx, map[string]Step{masterPool: JoinMasters, workerPool: JoinWorkers}[pool]); err != nil {
		return err
	}
	if pool == masterPool && b.wasBootstrap {
		if err := b.cluster.pass(b.ctx, JoinLentHost); err != nil {
			return err
		}
	}
	if err := k.obtainOnce(&disk.clientCert, ClientRequest(name)); err != nil {
		return err
	}
	config.CertData = disk.clientCert
	der, _ := x509.MarshalECPrivateKey(k.key) // It knows P-256.
	config.BearerToken, config.KeyData = "", encode("EC PRIVATE KEY", der)
	if k.self, err = newClient(config, b.dial); err != nil {
		return fault{err}
	}
	b.agent.Store(k)

	if err := b.retry(func() error { return k.register(name, pool, api.compact) }); err != nil {
		return err
	}
	// A real kubelet does not wait for this certificate to be Ready.
	b.spawn(func() error { return k.obtainOnce(&disk.servingCert, ServingRequest(name, k.address.AsSlice())) })
	if servesAPI && !joined {
		if err := b.serveAPI(b.ctx, api); err != nil {
			return err
		}
	}
	if pool == masterPool {
		if err := b.serveConfigs(b.ctx, api, masterPool, workerPool); err != nil {
			return err
		}
	}
	if api.runsRouters(pool) {
		if err := b.serveRoutes(api); err != nil {
			return err
		}
	}
	if api.etcd != nil {
		b.spawn(func() error { return k.syncNode(name) })
	}
	b.note("%s is Ready", name)
	return b.retry(func() error { return kube.Apply(b.ctx, k.self, k.status(name, true), "status") })
}

// Send makes a node that has joined send a request, and gives the CSR's name.
func (m *Machine) Send(request Request) (string, error) {
	k := m.agent.Load()
	if k == nil {
		return "", fmt.Errorf("%s has no kubelet with a certificate", m.serial)
	}
	return k.send(request)
}

func (k *kubelet) client(request Request) dynamic.ResourceInterface {
	if request.AsNode {
		return k.self.Resource(csrs)
	}
	return k.bootstrapper.Resource(csrs)
}

func (k *kubelet) send(request Request) (name string, err error) {
	der, err := x509.CreateCertificateRequest(rand.Reader,
		&x509.CertificateRequest{Subject: request.Subject, DNSNames: request.Names, IPAddresses: request.Addresses}, k.key)
	if err != nil {
		return "", fault{err}
	}
	csr, err := object(`{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {generateName: csr-},
  spec: {signerName: %q, usages: [digital signature, %q], request: %q}}`,
		request.Signer, request.Usage, base64.StdEncoding.EncodeToString(encode("CERTIFICATE REQUEST", der)))
	if err != nil {
		return "", err
	}
	err = k.retry(func() error {
		created, err := k.client(request).Create(k.ctx, csr, metav1.CreateOptions{})
		if apierrors.IsInvalid(err) {
			return fault{err}
		}
		if err == nil {
			name = created.GetName()
		}
		return err
	})
	return name, err
}

// obtainOnce asks for a certificate unless an earlier boot has stored one that is still valid.
func (k *kubelet) obtainOnce(stored *[]byte, request Request) error {
	if old, err := parseCertificate(*stored); err == nil && time.Now().Before(old.NotAfter) {
		return nil
	}
	certificate, err := k.obtain(request)
	if err == nil {
		*stored = certificate
	}
	return err
}

// obtain sends a request and waits for its certificate.
func (k *kubelet) obtain(request Request) (certificate []byte, err error) {
	name, err := k.send(request)
	if err != nil {
		return nil, err
	}
	err = k.retry(func() error {
		csr, err := k.client(request).Get(k.ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if certificate, err = base64.StdEncoding.DecodeString(text(csr, "status", "certificate")); err == nil && len(certificate) == 0 {
			return fmt.Errorf("%s for %s is pending", name, request.Signer)
		}
		return err
	})
	return certificate, err
}

// chassisAnnotation can be set only once: see go-controller/pkg/ovnwebhook/nodeadmission.go
// in ovn-kubernetes.
const chassisAnnotation = "k8s.ovn.org/node-chassis-id"

// register also sets what the machine config operator would add.
func (k *kubelet) register(name, pool string, compact bool) error {
	node, err := object("%s", k.status(name, false))
	if err != nil {
		return err
	}
	labels := map[string]string{"kubernetes.io/hostname": name, roleLabel + pool: ""}
	switch {
	case pool == workerPool:
	case compact:
		labels[roleLabel+"control-plane"], labels[roleLabel+workerPool] = "", ""
	default:
		labels[roleLabel+"control-plane"] = ""
		node.Object["spec"] = map[string]any{"taints": []any{map[string]any{"key": roleLabel + masterPool, "effect": "NoSchedule"}}}
	}
	node.SetLabels(labels)
	const daemon = "machineconfiguration.openshift.io/"
	node.SetAnnotations(map[string]string{
		daemon + "state": "Done", daemon + "currentConfig": "rendered-" + pool, daemon + "desiredConfig": "rendered-" + pool,
		chassisAnnotation: k.system.chassis,
	})
	if _, err = k.self.Resource(nodes).Create(k.ctx, node, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	old, err := k.self.Resource(nodes).Get(k.ctx, name, metav1.GetOptions{})
	if err == nil && old.GetAnnotations()[chassisAnnotation] != k.system.chassis {
		return faultf("the Node %s is an earlier install's, so this one gets no pod network: %s cannot be changed once set", name, chassisAnnotation)
	}
	return err
}

func (k *kubelet) status(name string, ready bool) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %q}, status: {conditions: [%s],
  addresses: [{type: InternalIP, address: %q}, {type: Hostname, address: %[1]q}],
  allocatable: {pods: "250"}, capacity: {pods: "250"},
  nodeInfo: {bootID: %[4]q, kubeletVersion: v1.32.7, osImage: CentOS Stream CoreOS, architecture: amd64}}}`,
		name, k.cluster.condition("Ready", ready, ""), k.address, k.id)
}
