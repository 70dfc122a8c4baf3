package cluster

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
)

const (
	clientSigner  = "kubernetes.io/kube-apiserver-client-kubelet"
	servingSigner = "kubernetes.io/kubelet-serving"
	bootstrapper  = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
	nodePrefix    = "system:node:"
	nodesGroup    = "system:nodes"

	// joinWindow is how long after its install a host may get a client
	// certificate. Whoever can fetch a worker's Ignition config can ask for one,
	// so the window must close. The machine approver allows 2 h; a rack that is
	// installed in the evening may be switched on in the morning.
	joinWindow = 24 * time.Hour
	// clockSlack is how far the API's clock may be behind bootd's.
	clockSlack = 10 * time.Minute
)

var (
	bootstrapperGroups = []string{"system:serviceaccounts", "system:serviceaccounts:openshift-machine-config-operator", "system:authenticated"}
	nodeGroups         = []string{nodesGroup, "system:authenticated"}
)

// roster pairs a cluster's hosts with its nodes.
type roster struct {
	hosts  []fleet.View
	nodes  map[string]node
	domain string
}

// names gives what a host's node may be called.
func (r roster) names(v fleet.View) []string {
	if r.domain == "" || strings.Contains(v.Hostname, ".") {
		return []string{v.Hostname}
	}
	return []string{v.Hostname, v.Hostname + "." + r.domain}
}

// nodeOf prefers a Ready node, as a reinstall may change the form of the name.
func (r roster) nodeOf(v fleet.View) (found node, exists bool) {
	for _, name := range r.names(v) {
		if n, ok := r.nodes[name]; ok && !found.ready() {
			found, exists = n, true
		}
	}
	return found, exists
}

// judge gives the node that a pending request names, if any, and why bootd must
// not approve it, if it must not.
func (r roster) judge(c csr, now time.Time) (name string, refusal error) {
	if c.Spec.Signer != clientSigner && c.Spec.Signer != servingSigner {
		return "", fmt.Errorf("its signer %q is not a kubelet's", c.Spec.Signer)
	}
	request, name, err := parseRequest(c.Spec.Request)
	if err != nil {
		return name, err
	}
	v, err := r.installedAs(name)
	if err != nil {
		return name, err
	}
	if c.Spec.Signer == clientSigner {
		return name, r.judgeClient(c, request, v, now)
	}
	return name, r.judgeServing(c, request, v)
}

func parseRequest(data []byte) (request *x509.CertificateRequest, name string, err error) {
	block, _ := pem.Decode(data)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return nil, "", errors.New("it holds no certificate request")
	}
	if request, err = x509.ParseCertificateRequest(block.Bytes); err != nil {
		return nil, "", fmt.Errorf("its request is unreadable: %w", err)
	}
	subject := request.Subject
	name, isNode := strings.CutPrefix(subject.CommonName, nodePrefix)
	switch {
	case !isNode || name == "" || len(subject.Names) != 2 || !slices.Equal(subject.Organization, []string{nodesGroup}):
		return nil, "", fmt.Errorf("its subject %q is not CN=%s<name>,O=%s", subject, nodePrefix, nodesGroup)
	case request.CheckSignature() != nil:
		return nil, name, errors.New("its signature is wrong")
	case len(request.EmailAddresses)+len(request.URIs) > 0:
		return nil, name, errors.New("it asks for an email address or a URI")
	}
	return request, name, nil
}

func (r roster) installedAs(name string) (fleet.View, error) {
	refusal := fmt.Errorf("no host of this cluster is named %q", name)
	for _, v := range r.hosts {
		switch install := v.Host.Installed; {
		case !slices.Contains(r.names(v), name):
		case !installed(v.State) || install == nil:
			refusal = fmt.Errorf("%s is %s, not installed", v.Hostname, v.State)
		case v.Role == boot.RoleBootstrap:
			refusal = fmt.Errorf("%s is the bootstrap host, which never becomes a node", v.Hostname)
		case install.Adopted || install.Custom:
			refusal = fmt.Errorf("bootd did not write the system on %s", v.Hostname)
		default:
			return v, nil
		}
	}
	return fleet.View{}, refusal
}

func (r roster) judgeClient(c csr, request *x509.CertificateRequest, v fleet.View, now time.Time) error {
	if c.Spec.Username == request.Subject.CommonName {
		return errors.New("it is a renewal, which the cluster approves by itself")
	}
	if err := checkRequester(c, bootstrapper, bootstrapperGroups, "client auth"); err != nil {
		return err
	}
	if len(request.DNSNames)+len(request.IPAddresses) > 0 {
		return errors.New("a client certificate may have no DNS name or address")
	}
	// The API's times are whole seconds.
	since := v.Host.Installed.Since.Truncate(time.Second)
	// A node that was there, and Ready, before the install is the old system's.
	switch n, exists := r.nodeOf(v); {
	case n.ready() && (!since.After(n.Created.Time) || !since.After(n.Status.Conditions.find("Ready").Since.Time)):
		return fmt.Errorf("%s is a Ready node already", n.Name)
	case exists && n.Created.After(since):
		return fmt.Errorf("%s has joined already", n.Name)
	case c.Created.Add(clockSlack).Before(since):
		return fmt.Errorf("it was made before %s was installed", v.Hostname)
	}
	if now.Sub(since).Abs() > joinWindow {
		return fmt.Errorf("%s was installed over %.0f h ago: if the request is its own, run `oc adm certificate approve %s`", v.Hostname, joinWindow.Hours(), c.Name)
	}
	return nil
}

func (r roster) judgeServing(c csr, request *x509.CertificateRequest, v fleet.View) error {
	if err := checkRequester(c, request.Subject.CommonName, nodeGroups, "server auth"); err != nil {
		return err
	}
	if len(request.DNSNames)+len(request.IPAddresses) == 0 {
		return errors.New("it asks for no DNS name or address")
	}
	for _, name := range request.DNSNames {
		if !slices.Contains(r.names(v), name) {
			return fmt.Errorf("the DNS name %q is not that of %s", name, v.Hostname)
		}
	}
	for _, raw := range request.IPAddresses {
		ip, _ := netip.AddrFromSlice(raw)
		if ip = ip.Unmap(); ip != v.Address && !slices.Contains(v.Leased, ip) {
			return fmt.Errorf("the address %s is not that of %s", ip, v.Hostname)
		}
	}
	return nil
}

func checkRequester(c csr, username string, groups []string, usage string) error {
	usages := []string{"digital signature", usage}
	switch {
	case c.Spec.Username != username:
		return fmt.Errorf("its requester is %q, not %s", c.Spec.Username, username)
	case !sameSet(c.Spec.Groups, groups):
		return fmt.Errorf("its requester's groups are %q, not %q", c.Spec.Groups, groups)
	case !sameSet(c.Spec.Usages, usages) && !sameSet(c.Spec.Usages, append(usages, "key encipherment")):
		return fmt.Errorf("its usages are %q, not %q", c.Spec.Usages, usages)
	}
	return nil
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
