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

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/fleet"
)

const (
	clientSigner  = certificatesv1.KubeAPIServerClientKubeletSignerName
	servingSigner = certificatesv1.KubeletServingSignerName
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

// isPending is false once a request is approved, denied or failed.
func isPending(csr *kube.CSR) bool {
	for _, c := range csr.Status.Conditions {
		switch c.Type {
		case certificatesv1.CertificateApproved, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed:
			return false
		}
	}
	return true
}

// validateCSR returns the node that a request names, if any, and why bootd must
// not approve it, or nil. A [renewalError] holds only outside the renewal window.
func (m membership) validateCSR(csr *kube.CSR, now time.Time) (name string, refusal error) {
	if csr.Spec.SignerName != clientSigner && csr.Spec.SignerName != servingSigner {
		return "", refusef(CSRSigner, "its signer %q is not a kubelet's", csr.Spec.SignerName)
	}
	request, name, err := parseRequest(csr.Spec.Request)
	if err != nil {
		return name, err
	}
	v, err := m.installedAs(name)
	if err != nil {
		return name, err
	}
	if csr.Spec.SignerName == clientSigner {
		return name, m.validateClientCSR(csr, request, v, now)
	}
	return name, m.validateServingCSR(csr, request, v)
}

// parseRequest accepts only a node's request, and returns that node's name.
func parseRequest(data []byte) (request *x509.CertificateRequest, name string, err error) {
	block, _ := pem.Decode(data)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return nil, "", errors.New("it holds no certificate request")
	}
	request, err = x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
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

// installedAs returns the host that bootd installed to be this node, or why there is none.
func (m membership) installedAs(name string) (fleet.View, error) {
	refusal := refusef(CSRUnknownNode, "no host of this cluster is named %q", name)
	for _, v := range m.hosts {
		if !slices.Contains(m.nodeNames(v.Hostname), name) {
			continue
		}
		install := v.Host.Installed
		switch {
		case !v.State.Installed() || install == nil:
			refusal = refusef(CSRNotInstalled, "%s is %s, not installed", v.Hostname, v.State)
		case v.Role == boot.RoleBootstrap:
			refusal = refusef(CSRNeedless, "%s is the bootstrap host, which never becomes a node", v.Hostname)
		case install.Adopted || install.Custom:
			refusal = refusef(CSRForeign, "bootd did not write the system on %s", v.Hostname)
		default:
			return v, nil
		}
	}
	return fleet.View{}, refusal
}

func (m membership) validateClientCSR(csr *kube.CSR, request *x509.CertificateRequest, v fleet.View, now time.Time) error {
	if csr.Spec.Username == request.Subject.CommonName {
		return refusef(CSRAutomatic, "it is a renewal, which the cluster approves by itself")
	}
	if err := checkRequester(csr, bootstrapper, bootstrapperGroups, certificatesv1.UsageClientAuth); err != nil {
		return err
	}
	if len(request.DNSNames)+len(request.IPAddresses) > 0 {
		return errors.New("a client certificate may have no DNS name or address")
	}
	// The API's times are whole seconds.
	since := v.Host.Installed.Since.Truncate(time.Second)
	node := m.nodeOf(v)
	ready := kube.NodeReady(node)
	// A node that was there, and Ready, before the install is the old system's.
	predatesInstall := node != nil && since.After(node.CreationTimestamp.Time) && since.After(ready.Since.Time)
	mayJoin := now.Sub(since).Abs() <= joinWindow
	switch {
	case ready.IsTrue() && !isSilent(node, now) && (!predatesInstall || !mayJoin):
		return refusef(CSRNeedless, "%s is a Ready node already", node.Name)
	case csr.CreationTimestamp.Add(clockSlack).Before(since):
		return refusef(CSRNeedless, "it was made before %s was installed", v.Hostname)
	case node != nil && (!since.After(node.CreationTimestamp.Time) || ready.IsTrue() && !predatesInstall || !mayJoin):
		return validateRenewal(csr, v, node)
	case node != nil:
		return oldNodeError(node)
	case !mayJoin:
		return refusef(CSRLate, "%s was installed over %.0f h ago", v.Hostname, joinWindow.Hours())
	}
	return nil
}

func (m membership) validateServingCSR(csr *kube.CSR, request *x509.CertificateRequest, v fleet.View) error {
	if err := checkRequester(csr, request.Subject.CommonName, nodeGroups, certificatesv1.UsageServerAuth); err != nil {
		return err
	}
	if len(request.DNSNames)+len(request.IPAddresses) == 0 {
		return errors.New("it asks for no DNS name or address")
	}
	for _, name := range request.DNSNames {
		if !slices.Contains(m.nodeNames(v.Hostname), name) {
			return refusef(CSRMismatch, "the DNS name %q is not that of %s", name, v.Hostname)
		}
	}
	for _, raw := range request.IPAddresses {
		ip, _ := netip.AddrFromSlice(raw)
		ip = ip.Unmap()
		if ip != v.Address && !slices.Contains(v.Leased, ip) {
			return refusef(CSRMismatch, "the address %s is not that of %s", ip, v.Hostname)
		}
	}
	return nil
}

func checkRequester(csr *kube.CSR, username string, groups []string, usage certificatesv1.KeyUsage) error {
	usages := []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, usage}
	switch {
	case csr.Spec.Username != username:
		return fmt.Errorf("its requester is %q, not %s", csr.Spec.Username, username)
	case !sameSet(csr.Spec.Groups, groups):
		return fmt.Errorf("its requester's groups are %q, not %q", csr.Spec.Groups, groups)
	case !sameSet(csr.Spec.Usages, usages) && !sameSet(csr.Spec.Usages, append(usages, certificatesv1.UsageKeyEncipherment)):
		return fmt.Errorf("its usages are %q, not %q", csr.Spec.Usages, usages)
	}
	return nil
}

func sameSet[T ~string](a, b []T) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
