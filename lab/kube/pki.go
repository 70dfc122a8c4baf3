package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// pki is a CA and the certificates of the server and its administrator. One
// key serves for all three.
type pki struct {
	ca, adminCert, serverCert, key []byte
}

func newPKI(t *testing.T, addresses ...string) pki {
	var ips []net.IP
	for _, address := range addresses {
		ips = append(ips, net.ParseIP(address))
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "lab"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	issue := func(template *x509.Certificate) []byte {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, template, ca, &key.PublicKey, key)
		must(t, err)
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	}

	p := pki{ca: issue(ca), key: pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})}
	p.adminCert = issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "system:admin", Organization: []string{"system:masters"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	p.serverCert = issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: Name}, DNSNames: []string{Name}, IPAddresses: ips,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	return p
}

// kubeconfig is an administrator's, as openshift-install writes one.
func (p pki) kubeconfig(t *testing.T, host, port string) string {
	data, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "admin",
		Contexts:       map[string]*clientcmdapi.Context{"admin": {Cluster: "okd", AuthInfo: "admin"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"okd": {Server: "https://" + net.JoinHostPort(host, port), CertificateAuthorityData: p.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificateData: p.adminCert, ClientKeyData: p.key}},
	})
	must(t, err)
	return string(data)
}
