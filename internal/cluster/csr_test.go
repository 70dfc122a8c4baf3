package cluster

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
)

var installTime = time.Date(2026, 5, 1, 12, 0, 0, 5e8, time.UTC)

func installedHost(role boot.Role, hostname string) fleet.View {
	v := fleet.View{MACs: []boot.MAC{{0x52, 0x54, 0, 0, 0, 1}}, Address: netip.MustParseAddr("192.0.2.21")}
	v.State, v.Role, v.Hostname, v.Host.Installed = boot.StateInstalled, role, hostname, &host.Install{Since: installTime}
	return v
}

// nodeAt has its times relative to the install, in the API's whole seconds.
func nodeAt(name, ready string, created, changed time.Duration) (n node) {
	n.Name, n.Created.Time = name, installTime.Add(created).Truncate(time.Second)
	n.Annotations = map[string]string{"machineconfiguration.openshift.io/state": "Done"}
	n.Status.Conditions = conditions{{Type: "Ready", Status: ready}}
	n.Status.Conditions[0].Since.Time = installTime.Add(changed).Truncate(time.Second)
	return n
}

// scene is a right request, until a test case spoils it.
type scene struct {
	csr
	request x509.CertificateRequest
	host    fleet.View
	node    node
	age     time.Duration
	forged  bool
}

func newScene(signer string) *scene {
	s := &scene{host: installedHost(boot.RoleWorker, "w0"), age: 10 * time.Minute}
	s.Created.Time = installTime.Add(time.Minute)
	s.request.Subject = pkix.Name{CommonName: "system:node:w0", Organization: []string{"system:nodes"}}
	s.Spec.Signer, s.Spec.Usages = signer, []string{"client auth", "digital signature"}
	s.Spec.Username = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
	s.Spec.Groups = []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:openshift-machine-config-operator"}
	if signer == servingSigner {
		s.Spec.Username, s.Spec.Groups, s.Spec.Usages[0] = "system:node:w0", []string{"system:nodes", "system:authenticated"}, "server auth"
		s.request.DNSNames, s.request.IPAddresses = []string{"w0"}, []net.IP{net.ParseIP("192.0.2.21")}
	}
	return s
}

func (s *scene) rename(name string) {
	if s.request.Subject.CommonName = "system:node:" + name; s.Spec.Signer == servingSigner {
		s.Spec.Username = s.request.Subject.CommonName
	}
}

func (s *scene) judge(t *testing.T) error {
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
	r := roster{hosts: members([]fleet.View{s.host}), nodes: map[string]node{s.node.Name: s.node}, domain: "okd.example.com"}
	_, err = r.judge(s.csr, installTime.Add(s.age))
	return err
}

func TestOnlyARequestThatMatchesInEveryFieldIsApproved(t *testing.T) {
	both, client, serving := []string{clientSigner, servingSigner}, []string{clientSigner}, []string{servingSigner}
	const months = 90 * 24 * time.Hour
	for _, c := range []struct {
		name    string
		signers []string
		change  func(*scene)
		refusal string
	}{
		{"right", both, func(*scene) {}, ""},
		{"whole name", both, func(s *scene) { s.rename("w0.okd.example.com") }, ""},
		{"key encipherment", both, func(s *scene) { s.Spec.Usages = append(s.Spec.Usages, "key encipherment") }, ""},
		{"other signer", both, func(s *scene) { s.Spec.Signer = "kubernetes.io/kube-apiserver-client" }, "signer"},
		{"other requester", both, func(s *scene) { s.Spec.Username = "system:node:w1" }, "requester is"},
		{"extra group", both, func(s *scene) { s.Spec.Groups = append(s.Spec.Groups, "system:masters") }, "groups"},
		{"missing group", both, func(s *scene) { s.Spec.Groups = s.Spec.Groups[1:] }, "groups"},
		{"extra usage", both, func(s *scene) { s.Spec.Usages = append(s.Spec.Usages, "cert sign") }, "usages"},
		{"missing usage", both, func(s *scene) { s.Spec.Usages = s.Spec.Usages[1:] }, "usages"},
		{"both kinds", both, func(s *scene) { s.Spec.Usages = []string{"digital signature", "client auth", "server auth"} }, "usages"},
		{"no PEM", both, func(s *scene) { s.Spec.Request = []byte("x") }, "no certificate request"},
		{"no DER", both, func(s *scene) { s.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST"}) }, "unreadable"},
		{"signature", both, func(s *scene) { s.forged = true }, "signature"},
		{"no node's name", both, func(s *scene) { s.request.Subject.CommonName = "w0" }, "subject"},
		{"empty name", both, func(s *scene) { s.rename("") }, "subject"},
		{"other organization", both, func(s *scene) { s.request.Subject.Organization = []string{"system:masters"} }, "subject"},
		{"extra organization", both, func(s *scene) { s.request.Subject.Organization = []string{"system:nodes", "system:masters"} }, "subject"},
		{"extra attribute", both, func(s *scene) { s.request.Subject.OrganizationalUnit = []string{"x"} }, "subject"},
		{"email", both, func(s *scene) { s.request.EmailAddresses = []string{"a@example.com"} }, "email"},
		{"URI", both, func(s *scene) { s.request.URIs = []*url.URL{{Scheme: "spiffe", Host: "w0"}} }, "URI"},
		{"unknown host", both, func(s *scene) { s.rename("w1") }, "no host"},
		{"other domain", both, func(s *scene) { s.rename("w0.example.org") }, "no host"},
		{"foreign", both, func(s *scene) { s.host.Foreign = true }, "no host"},
		{"replaced", both, func(s *scene) { s.host.Identity = host.Identity{} }, "no host"},
		{"bootstrap", both, func(s *scene) { s.host.Role = boot.RoleBootstrap }, "bootstrap host"},
		{"installing", both, func(s *scene) { s.host.State, s.host.Host.Installed = boot.StateInstalling, nil }, "not installed"},
		{"to be reinstalled", both, func(s *scene) { s.host.State = boot.StatePending }, "not installed"},
		{"adopted", both, func(s *scene) { s.host.Host.Installed.Adopted = true }, "did not write"},
		{"own script", both, func(s *scene) { s.host.Host.Installed.Custom = true }, "did not write"},

		{"renewal", client, func(s *scene) { s.Spec.Username = "system:node:w0" }, "renewal"},
		{"a DNS name", client, func(s *scene) { s.request.DNSNames = []string{"w0"} }, "may have no"},
		{"an address", client, func(s *scene) { s.request.IPAddresses = []net.IP{net.ParseIP("192.0.2.21")} }, "may have no"},
		{"Ready node", client, func(s *scene) { s.node = nodeAt("w0", "True", time.Minute, time.Minute) }, "Ready node"},
		{"Ready in the install's second", client, func(s *scene) { s.node = nodeAt("w0", "True", 0, 0) }, "Ready node"},
		{"Ready by its other name", client, func(s *scene) { s.node = nodeAt("w0.okd.example.com", "True", time.Minute, time.Minute) }, "Ready node"},
		{"node not Ready", client, func(s *scene) { s.node = nodeAt("w0", "Unknown", time.Minute, time.Minute) }, "joined already"},
		{"the old node, not Ready", client, func(s *scene) { s.node = nodeAt("w0", "Unknown", -months, time.Minute) }, ""},
		{"made before the install", client, func(s *scene) { s.Created.Time = installTime.Add(-time.Hour) }, "before w0 was installed"},
		{"reinstalled", client, func(s *scene) { s.node = nodeAt("w0", "True", -months, -months) }, ""},
		{"reinstalled and back", client, func(s *scene) { s.node = nodeAt("w0", "True", -months, time.Minute) }, "Ready node"},
		{"next morning", client, func(s *scene) { s.age = 23 * time.Hour }, ""},
		{"too late", client, func(s *scene) { s.age = 25 * time.Hour }, "over 24 h ago"},
		{"down months later", client, func(s *scene) { s.age, s.node = months, nodeAt("w0", "Unknown", 0, months) }, "over 24 h ago"},

		{"renewal", serving, func(s *scene) { s.age, s.host.State, s.node = months, boot.StateJoined, nodeAt("w0", "True", 0, 0) }, ""},
		{"both names", serving, func(s *scene) { s.request.DNSNames = []string{"w0", "w0.okd.example.com"} }, ""},
		{"extra name", serving, func(s *scene) { s.request.DNSNames = []string{"w0", "api.okd.example.com"} }, "DNS name"},
		{"extra address", serving, func(s *scene) { s.request.IPAddresses = append(s.request.IPAddresses, net.ParseIP("192.0.2.2")) }, "192.0.2.2 is not"},
		{"no SAN", serving, func(s *scene) { s.request.DNSNames, s.request.IPAddresses = nil, nil }, "no DNS name"},
	} {
		for _, signer := range c.signers {
			s := newScene(signer)
			c.change(s)
			if err := s.judge(t); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s, %s: got %v, want %q", c.name, signer, err, c.refusal)
			}
		}
	}
}

func TestASettledRequestIsNotPending(t *testing.T) {
	for name, pending := range map[string]bool{"Approved": false, "Denied": false, "Failed": false, "Other": true} {
		var c csr
		if c.Status.Conditions = (conditions{{Type: name, Status: "True"}}); c.pending() != pending {
			t.Errorf("%s: pending is %t", name, c.pending())
		}
	}
}
