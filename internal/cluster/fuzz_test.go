package cluster

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"strings"
	"testing"
)

// FuzzCSR signs what it is given, as few changes to a request would keep its signature.
func FuzzCSR(f *testing.F) {
	f.Add("system:node:w0", "system:nodes", "w0", []byte{198, 18, 0, 21})
	f.Add("system:node:w0.okd.example.com", "system:nodes", "w0.okd.example.com", []byte(net.ParseIP("198.18.0.21")))
	f.Add("system:node:w0", "system:masters", "w0", []byte{198, 18, 0, 21})
	f.Add("system:node:w0", "system:nodes", "api.okd.example.com", []byte{198, 18, 0, 1})
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	f.Fuzz(func(t *testing.T, name, group, dnsName string, ip []byte) {
		der, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{
			Subject: pkix.Name{CommonName: name, Organization: []string{group}}, DNSNames: []string{dnsName}, IPAddresses: []net.IP{ip},
		}, key)
		if err != nil {
			return
		}
		s := newCSRCase(servingSigner)
		s.Spec.Username, s.Spec.Request = name, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
		own := []string{"w0", "w0.okd.example.com"}
		node, isNode := strings.CutPrefix(name, "system:node:")
		right := isNode && slices.Contains(own, node) && group == "system:nodes" && slices.Contains(own, dnsName) && net.IP(ip).String() == "198.18.0.21"
		if err := s.validate(t); (err == nil) != right {
			t.Errorf("%q in %q for %q and %v: %v", name, group, dnsName, ip, err)
		}
	})
}
