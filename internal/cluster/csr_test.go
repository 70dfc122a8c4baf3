package cluster

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/kube"
	"github.com/bootd/bootd/internal/fleet"
)

// nodeAt has its times relative to the install, in the API's whole seconds.
func nodeAt(name string, ready corev1.ConditionStatus, created, changed time.Duration) *corev1.Node {
	var n corev1.Node
	n.Name, n.CreationTimestamp.Time = name, installTime.Add(created).Truncate(time.Second)
	n.Status.Conditions = []corev1.NodeCondition{{Type: "Ready", Status: ready}}
	n.Status.Conditions[0].LastTransitionTime.Time = installTime.Add(changed).Truncate(time.Second)
	return &n
}

// csrCase is a right request, until a test case spoils it.
type csrCase struct {
	kube.CSR
	request x509.CertificateRequest
	host    fleet.View
	node    *corev1.Node
	age     time.Duration
	forged  bool
}

func newCSRCase(signer string) *csrCase {
	s := &csrCase{host: installedHost(boot.RoleWorker, "w0"), age: 10 * time.Minute}
	s.CreationTimestamp.Time = installTime.Add(time.Minute)
	s.request.Subject = pkix.Name{CommonName: "system:node:w0", Organization: []string{"system:nodes"}}
	s.Spec.SignerName, s.Spec.Usages = signer, []certificatesv1.KeyUsage{"client auth", "digital signature"}
	s.Spec.Username = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
	s.Spec.Groups = []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:openshift-machine-config-operator"}
	if signer == servingSigner {
		s.Spec.Username, s.Spec.Groups, s.Spec.Usages[0] = "system:node:w0", []string{"system:nodes", "system:authenticated"}, "server auth"
		s.request.DNSNames, s.request.IPAddresses = []string{"w0"}, []net.IP{net.ParseIP("198.18.0.21")}
	}
	return s
}

func (s *csrCase) rename(name string) {
	s.request.Subject.CommonName = "system:node:" + name
	if s.Spec.SignerName == servingSigner {
		s.Spec.Username = s.request.Subject.CommonName
	}
}

func (s *csrCase) sign(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	der, err := x509.CreateCertificateRequest(nil, &s.request, key)
	if err != nil {
		t.Fatal(err)
	}
	if s.forged {
		der[len(der)-1] ^= 1
	}
	if s.Spec.Request == nil {
		s.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	}
}

func (s *csrCase) with(condition certificatesv1.RequestConditionType) *csrCase {
	s.Status.Conditions = append(s.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{Type: condition, Status: "True"})
	return s
}

func (s *csrCase) validate(t *testing.T) error {
	s.sign(t)
	m := membership{hosts: members([]fleet.View{s.host}), domain: "okd.example.com"}
	if s.node != nil {
		m.nodes = map[string]*corev1.Node{s.node.Name: s.node}
	}
	_, err := m.validateCSR(&s.CSR, installTime.Add(s.age))
	return err
}

func TestOnlyARequestThatMatchesInEveryFieldIsApproved(t *testing.T) {
	both, client, serving := []string{clientSigner, servingSigner}, []string{clientSigner}, []string{servingSigner}
	const months = 90 * 24 * time.Hour
	for _, c := range []struct {
		name    string
		signers []string
		change  func(*csrCase)
		refusal string
	}{
		{"right", both, func(*csrCase) {}, ""},
		{"whole name", both, func(s *csrCase) { s.rename("w0.okd.example.com") }, ""},
		{"key encipherment", both, func(s *csrCase) { s.Spec.Usages = append(s.Spec.Usages, "key encipherment") }, ""},
		{"other signer", both, func(s *csrCase) { s.Spec.SignerName = "kubernetes.io/kube-apiserver-client" }, "signer"},
		{"other requester", both, func(s *csrCase) { s.Spec.Username = "system:node:w1" }, "requester is"},
		{"extra group", both, func(s *csrCase) { s.Spec.Groups = append(s.Spec.Groups, "system:masters") }, "groups"},
		{"missing group", both, func(s *csrCase) { s.Spec.Groups = s.Spec.Groups[1:] }, "groups"},
		{"extra usage", both, func(s *csrCase) { s.Spec.Usages = append(s.Spec.Usages, "cert sign") }, "usages"},
		{"missing usage", both, func(s *csrCase) { s.Spec.Usages = s.Spec.Usages[1:] }, "usages"},
		{"both kinds", both, func(s *csrCase) {
			s.Spec.Usages = []certificatesv1.KeyUsage{"digital signature", "client auth", "server auth"}
		}, "usages"},
		{"no PEM", both, func(s *csrCase) { s.Spec.Request = []byte("x") }, "no certificate request"},
		{"no DER", both, func(s *csrCase) { s.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST"}) }, "unreadable"},
		{"signature", both, func(s *csrCase) { s.forged = true }, "signature"},
		{"no node's name", both, func(s *csrCase) { s.request.Subject.CommonName = "w0" }, "subject"},
		{"empty name", both, func(s *csrCase) { s.rename("") }, "subject"},
		{"other organization", both, func(s *csrCase) { s.request.Subject.Organization = []string{"system:masters"} }, "subject"},
		{"extra organization", both, func(s *csrCase) { s.request.Subject.Organization = []string{"system:nodes", "system:masters"} }, "subject"},
		{"extra attribute", both, func(s *csrCase) { s.request.Subject.OrganizationalUnit = []string{"x"} }, "subject"},
		{"email", both, func(s *csrCase) { s.request.EmailAddresses = []string{"a@example.com"} }, "email"},
		{"URI", both, func(s *csrCase) { s.request.URIs = []*url.URL{{Scheme: "spiffe", Host: "w0"}} }, "URI"},
		{"unknown host", both, func(s *csrCase) { s.rename("w1") }, "no host"},
		{"other domain", both, func(s *csrCase) { s.rename("w0.example.org") }, "no host"},
		{"foreign", both, func(s *csrCase) { s.host.Foreign = true }, "no host"},
		{"replaced", both, func(s *csrCase) { s.host.Role, s.host.Hostname = "", "" }, "no host"},
		{"bootstrap", both, func(s *csrCase) { s.host.Role = boot.RoleBootstrap }, "bootstrap host"},
		{"installing", both, func(s *csrCase) { s.host.State, s.host.Host.Installed = boot.StateInstalling, nil }, "not installed"},
		{"to be reinstalled", both, func(s *csrCase) { s.host.State = boot.StatePending }, "not installed"},
		{"adopted", both, func(s *csrCase) { s.host.Host.Installed.Adopted = true }, "did not write"},
		{"own script", both, func(s *csrCase) { s.host.Host.Installed.Custom = true }, "did not write"},

		{"renewal", client, func(s *csrCase) { s.Spec.Username = "system:node:w0" }, "renewal"},
		{"a DNS name", client, func(s *csrCase) { s.request.DNSNames = []string{"w0"} }, "may have no"},
		{"an address", client, func(s *csrCase) { s.request.IPAddresses = []net.IP{net.ParseIP("198.18.0.21")} }, "may have no"},
		{"Ready node", client, func(s *csrCase) { s.node = nodeAt("w0", "True", time.Minute, time.Minute) }, "Ready node"},
		{"Ready in the install's second", client, func(s *csrCase) { s.node = nodeAt("w0", "True", 0, 0) }, "Ready node"},
		{"Ready by its other name", client, func(s *csrCase) { s.node = nodeAt("w0.okd.example.com", "True", time.Minute, time.Minute) }, "Ready node"},
		{"node not Ready", client, func(s *csrCase) { s.node = nodeAt("w0", "Unknown", time.Minute, time.Minute) }, "joined already"},
		{"registered in the install's second, and not Ready", client, func(s *csrCase) { s.node = nodeAt("w0", "Unknown", 0, time.Minute) }, "joined already"},
		{"the old node, not Ready", client, func(s *csrCase) { s.node = nodeAt("w0", "Unknown", -months, time.Minute) }, "old system"},
		{"made before the install", client, func(s *csrCase) { s.CreationTimestamp.Time = installTime.Add(-time.Hour) }, "before w0 was installed"},
		{"reinstalled", client, func(s *csrCase) { s.node = nodeAt("w0", "True", -months, -months) }, "old system"},
		{"reinstalled and back", client, func(s *csrCase) { s.node = nodeAt("w0", "True", -months, time.Minute) }, "Ready node"},
		{"next morning", client, func(s *csrCase) { s.age = 23 * time.Hour }, ""},
		{"too late", client, func(s *csrCase) { s.age = 25 * time.Hour }, "over 24 h ago"},
		{"down months later", client, func(s *csrCase) { s.age, s.node = months, nodeAt("w0", "Unknown", 0, months) }, "joined already, and is down"},

		{"renewal", serving, func(s *csrCase) { s.age, s.host.State, s.node = months, boot.StateJoined, nodeAt("w0", "True", 0, 0) }, ""},
		{"both names", serving, func(s *csrCase) { s.request.DNSNames = []string{"w0", "w0.okd.example.com"} }, ""},
		{"extra name", serving, func(s *csrCase) { s.request.DNSNames = []string{"w0", "api.okd.example.com"} }, "DNS name"},
		{"extra address", serving, func(s *csrCase) { s.request.IPAddresses = append(s.request.IPAddresses, net.ParseIP("198.18.0.2")) }, "198.18.0.2 is not"},
		{"no SAN", serving, func(s *csrCase) { s.request.DNSNames, s.request.IPAddresses = nil, nil }, "no DNS name"},
	} {
		for _, signer := range c.signers {
			s := newCSRCase(signer)
			c.change(s)
			err := s.validate(t)
			if err != nil && (whyPending("csr-1", err).Cure == "" || strings.Contains(whyPending("csr-1", err).Cure, "NAME")) {
				t.Errorf("%s, %s: the cure of %v is %q", c.name, signer, err, whyPending("csr-1", err).Cure)
			}
			if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s, %s: got %v, want %q", c.name, signer, err, c.refusal)
			}
		}
	}
}

func TestASettledRequestIsNotPending(t *testing.T) {
	for condition, want := range map[certificatesv1.RequestConditionType]bool{"Approved": false, "Denied": false, "Failed": false, "Other": true} {
		if got := isPending(&newCSRCase(clientSigner).with(condition).CSR); got != want {
			t.Errorf("%s: pending is %t", condition, got)
		}
	}
}
