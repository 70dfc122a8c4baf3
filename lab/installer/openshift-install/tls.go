package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"time"
)

const (
	day    = 24 * time.Hour
	decade = 3650 * day
)

// pki collects PEM files, and the errors met in making them.
type pki struct {
	files map[string][]byte
	err   error
}

type signer struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func newTLS(domain, configServer string) (map[string][]byte, error) {
	p := &pki{files: map[string][]byte{}}
	authority := func(name string, life time.Duration) *signer {
		return p.issue(name, life, nil, x509.Certificate{
			Subject: pkix.Name{CommonName: name}, IsCA: true, KeyUsage: x509.KeyUsageCertSign,
		})
	}
	root := authority("root-ca", decade)
	authority("kubelet-signer", day)
	serving := []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	p.issue("kube-apiserver-lb-server", day, root, x509.Certificate{
		Subject: pkix.Name{CommonName: "system:kube-apiserver"}, ExtKeyUsage: serving,
		DNSNames: []string{"api." + domain, "api-int." + domain, "localhost"}, IPAddresses: []net.IP{{127, 0, 0, 1}},
	})
	var vips []net.IP
	if vip := net.ParseIP(configServer); vip != nil {
		vips = append(vips, vip)
	}
	p.issue("machine-config-server", decade, root, x509.Certificate{
		Subject: pkix.Name{CommonName: "system:machine-config-server"}, ExtKeyUsage: serving, DNSNames: []string{"api-int." + domain}, IPAddresses: vips,
	})
	p.issue(adminName, decade, root, x509.Certificate{
		Subject:     pkix.Name{CommonName: "system:admin", Organization: []string{"system:masters"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	p.files["kube-apiserver-complete-client-ca-bundle.crt"] = slices.Concat(p.files["root-ca.crt"], p.files["kubelet-signer.crt"])
	if key := p.newKey("service-account"); p.err == nil {
		der, err := x509.MarshalPKIXPublicKey(key.Public())
		p.put("service-account.pub", "PUBLIC KEY", der, err)
	}
	return p.files, p.err
}

func (p *pki) put(name, kind string, der []byte, err error) {
	p.files[name] = pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
	p.err = errors.Join(p.err, err)
}

func (p *pki) newKey(name string) *ecdsa.PrivateKey {
	var der []byte
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err == nil {
		der, err = x509.MarshalECPrivateKey(key)
	}
	p.put(name+".key", "EC PRIVATE KEY", der, err)
	return key
}

// issue makes a key and its certificate, which without a parent signs itself.
func (p *pki) issue(name string, life time.Duration, parent *signer, cert x509.Certificate) *signer {
	own := &signer{&cert, p.newKey(name)}
	if p.err != nil {
		return own
	}
	if parent == nil {
		parent = own
	}
	cert.NotBefore = time.Now()
	cert.NotAfter, cert.BasicConstraintsValid = cert.NotBefore.Add(life), true
	cert.KeyUsage |= x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, &cert, parent.cert, own.key.Public(), parent.key)
	p.put(name+".crt", "CERTIFICATE", der, err)
	return own
}
