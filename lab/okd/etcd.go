package okd

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/bootd/bootd/lab/child"
	"github.com/bootd/bootd/lab/kube"
)

const (
	bootstrapMember = "etcd-bootstrap"
	// restartDelay is how long a kubelet takes to start a container again.
	restartDelay = 3 * time.Second
)

// etcd is a real cluster with a member on each control-plane machine.
type etcd struct {
	*core
	ca tls.Certificate
	// bundle is the CA in PEM.
	bundle []byte
	client kube.KeyPair

	mu sync.Mutex
	// members is the latest list that a voting member gave.
	members []member
	running map[netip.Addr]bool
	// pods has the certificate of each install that has the static pod, by its chassis ID.
	// waiting has those whose pod runs without being a member.
	pods    map[string]kube.KeyPair
	waiting map[string]bool
	// guarded is true once there have been three members besides bootstrap's.
	guarded bool
}

type member struct {
	id uint64
	// name is "" until the member has started.
	name    string
	address netip.Addr
	learner bool
}

func peerURL(address netip.Addr) string { return "https://" + address.String() + ":2380" }

func newEtcd(c *core) (*etcd, error) {
	e := &etcd{core: c, running: map[netip.Addr]bool{}, pods: map[string]kube.KeyPair{}, waiting: map[string]bool{}}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	e.ca = tls.Certificate{PrivateKey: key, Leaf: &x509.Certificate{
		Subject: pkix.Name{CommonName: "etcd-signer"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	der, err := issue(e.ca.Leaf, key.Public(), e.ca)
	if err != nil {
		return nil, err
	}
	e.bundle = encode("CERTIFICATE", der)
	e.client, err = e.keyPair(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "etcd-client", Organization: []string{"system:etcd", "etcd-client"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return e, err
}

func (e *etcd) keyPair(template *x509.Certificate) (kube.KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return kube.KeyPair{}, err
	}
	keyDER, _ := x509.MarshalECPrivateKey(key) // It knows P-256.
	der, err := issue(template, key.Public(), e.ca)
	return kube.KeyPair{Cert: encode("CERTIFICATE", der), Key: encode("EC PRIVATE KEY", keyDER)}, err
}

// nodeKeyPair has the names of getServerHostNames in pkg/tlshelpers of
// openshift/cluster-etcd-operator. The node's own name is not among them.
func (e *etcd) nodeKeyPair(address netip.Addr) (kube.KeyPair, error) {
	return e.keyPair(&x509.Certificate{
		Subject:     pkix.Name{CommonName: address.String()},
		DNSNames:    []string{"localhost", "etcd.kube-system.svc", "etcd.openshift-etcd.svc"},
		IPAddresses: []net.IP{{127, 0, 0, 1}, address.AsSlice()},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	})
}

// survey gives the members, the voting ones among them, and the voting ones that run.
func (e *etcd) survey() (all, voters, up []member) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, m := range e.members {
		if !m.learner {
			voters = append(voters, m)
		}
		if !m.learner && e.running[m.address] {
			up = append(up, m)
		}
	}
	return e.members, voters, up
}

// endpoint gives the client port of a voting member that runs.
func (e *etcd) endpoint() (string, error) {
	_, _, up := e.survey()
	if len(up) == 0 {
		return "", errors.New("no member of etcd runs")
	}
	return up[0].address.String() + ":2379", nil
}

// call gives f a client of one member.
func (e *etcd) call(ctx context.Context, endpoint string, f func(context.Context, *clientv3.Client) error) error {
	cert, err := tls.X509KeyPair(e.client.Cert, e.client.Key)
	if err != nil {
		return err
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{cert}}
	trust.RootCAs.AppendCertsFromPEM(e.bundle)
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return dialFrom(ctx, e.host, "tcp", endpoint) }
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"https://" + endpoint}, TLS: trust, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithContextDialer(dial)},
	})
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return f(ctx, client)
}

// callAny gives f a client of a voting member that runs.
func (e *etcd) callAny(ctx context.Context, f func(context.Context, *clientv3.Client) error) error {
	endpoint, err := e.endpoint()
	if err != nil {
		return err
	}
	return e.call(ctx, endpoint, f)
}

func (e *etcd) list(ctx context.Context) (members []member, err error) {
	err = e.callAny(ctx, func(ctx context.Context, client *clientv3.Client) error {
		list, err := client.MemberList(ctx, clientv3.WithSerializable())
		if err != nil {
			return err
		}
		for _, m := range list.Members {
			peer, err := netip.ParseAddrPort(strings.TrimPrefix(m.PeerURLs[0], "https://"))
			if err != nil {
				return err
			}
			members = append(members, member{m.ID, m.Name, peer.Addr(), m.IsLearner})
		}
		return nil
	})
	slices.SortFunc(members, func(a, b member) int { return a.address.Compare(b.address) })
	return members, err
}

// checkQuorum ends the cluster's context if it must keep its quorum, and has lost it.
func (e *etcd) checkQuorum() {
	_, voters, up := e.survey()
	if e.cluster.needsQuorum.Load() && len(up) <= len(voters)/2 {
		e.cluster.stop(faultf("etcd has lost its quorum: %d of %d members run", len(up), len(voters)))
	}
}

// RequireQuorum says whether the loss of etcd's quorum is a fault from now on.
func (c *Cluster) RequireQuorum(required bool) { c.needsQuorum.Store(required) }

// EtcdMembers gives etcd's own list, such as "cp0 cp1:unhealthy cp2:learner". A healthy
// member is one that answers a linearizable read.
func (c *Cluster) EtcdMembers(ctx context.Context) (string, error) {
	e := c.api().etcd
	members, err := e.list(ctx)
	var words []string
	for _, m := range members {
		read := func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Get(ctx, "health")
			return err
		}
		switch {
		case m.learner:
			m.name += ":learner"
		case e.call(ctx, m.address.String()+":2379", read) != nil:
			m.name += ":unhealthy"
		}
		words = append(words, m.name)
	}
	return strings.Join(words, " "), err
}

// startBootstrapMember begins the cluster with one member, which runs until it is removed.
func (b *boot) startBootstrapMember(e *etcd) error {
	first := member{name: bootstrapMember, address: b.lease.address}
	pair, err := e.nodeKeyPair(first.address)
	if err != nil {
		return err
	}
	e.members = []member{first}
	b.spawn(func() error { return b.runMember(e, first, pair, "new") })
	return nil
}

// etcdPod is the static pod, which needs a kubelet, but not its certificate or the API.
// It decides as discover-etcd-initial-cluster of openshift/etcd does.
func (b *boot) etcdPod(e *etcd, name string, address netip.Addr) error {
	chassis, data := b.system.chassis, filepath.Join(b.disk(), "etcd/member")
	defer e.setWaiting(chassis, false)
	for sleep(b.ctx, pace) && !b.kubeletIsDisabled() {
		e.mu.Lock()
		pair, installed := e.pods[chassis]
		e.mu.Unlock()
		all, _, _ := e.survey()
		i := slices.IndexFunc(all, func(m member) bool { return m.address == address })
		e.setWaiting(chassis, installed && i < 0)
		if !installed || i < 0 {
			continue
		}
		if all[i].name == "" {
			if err := os.RemoveAll(data); err != nil {
				return fault{err}
			}
		} else if _, err := os.Stat(data); err != nil {
			b.note("etcd has a member at %s that has started, and its data is gone", address)
			continue
		}
		if err := b.runMember(e, member{name: name, address: address}, pair, "existing"); err != nil {
			return err
		}
		sleep(b.ctx, restartDelay)
	}
	return nil
}

func (e *etcd) setWaiting(chassis string, waiting bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting[chassis] = waiting
}

func (e *etcd) setRunning(address netip.Addr, running bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.running[address] = running
}

// runMember runs etcd until it ends or the boot does.
func (b *boot) runMember(e *etcd, self member, pair kube.KeyPair, state string) error {
	dir := filepath.Join(b.disk(), "etcd")
	err := os.MkdirAll(dir, 0o700)
	for name, data := range map[string][]byte{"ca.crt": e.bundle, "tls.crt": pair.Cert, "tls.key": pair.Key} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	if err != nil {
		return fault{err}
	}
	peers := []string{self.name + "=" + peerURL(self.address)}
	all, _, _ := e.survey()
	for _, m := range all {
		if m.address != self.address {
			peers = append(peers, m.name+"="+peerURL(m.address))
		}
	}
	log, err := os.Create(filepath.Join(e.server.Dir, "etcd-"+b.serial+".log"))
	if err != nil {
		return fault{err}
	}
	defer log.Close()
	cmd := exec.Command("etcd", "--name", self.name, "--data-dir", dir, "--unsafe-no-fsync",
		"--heartbeat-interval", "200", "--election-timeout", "2000",
		"--listen-client-urls", "https://0.0.0.0:2379", "--advertise-client-urls", fmt.Sprintf("https://%s:2379", self.address),
		"--listen-peer-urls", peerURL(self.address), "--initial-advertise-peer-urls", peerURL(self.address),
		"--initial-cluster", strings.Join(peers, ","), "--initial-cluster-state", state,
		"--client-cert-auth", "--trusted-ca-file", "ca.crt", "--cert-file", "tls.crt", "--key-file", "tls.key",
		"--peer-client-cert-auth", "--peer-trusted-ca-file", "ca.crt", "--peer-cert-file", "tls.crt", "--peer-key-file", "tls.key")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	process, err := child.Start(cmd, b.host.Launch)
	if err != nil {
		return fault{err}
	}
	b.note("etcd has started as %s", self.name)
	e.setRunning(self.address, true)
	select {
	case <-process.Done:
		b.note("%v", process.Ended())
	case <-b.ctx.Done():
	}
	e.setRunning(self.address, false)
	process.Kill()
	e.checkQuorum()
	return nil
}
