package okd

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func issue(template *x509.Certificate, key crypto.PublicKey, ca tls.Certificate) ([]byte, error) {
	template.NotBefore, template.NotAfter = time.Now().Add(-5*time.Minute), time.Now().Add(24*time.Hour)
	return x509.CreateCertificate(rand.Reader, template, ca.Leaf, key, ca.PrivateKey)
}

// ingressCertificates gives the ingress operator's own CA, and the wildcard that it signs.
func ingressCertificates(domain string) (ca, router tls.Certificate, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return ca, router, err
	}
	ca = tls.Certificate{PrivateKey: key, Leaf: &x509.Certificate{
		Subject: pkix.Name{CommonName: "ingress-operator"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	caDER, caErr := issue(ca.Leaf, key.Public(), ca)
	der, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "router"}, DNSNames: []string{"*.apps." + domain}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, key.Public(), ca)
	ca.Certificate = [][]byte{caDER}
	return ca, tls.Certificate{PrivateKey: key, Certificate: [][]byte{der, caDER}}, errors.Join(caErr, err)
}

// approveAll is the bootstrap host's approver, which looks at nothing.
func (c *core) approveAll(ctx context.Context) error {
	requests, err := c.list(ctx, csrs)
	for _, request := range requests {
		if !is(&request, "Approved") && !is(&request, "Denied") {
			request.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": "Approved", "status": "True", "reason": "KubectlApprove"}}}
			_, failed := c.admin.Resource(csrs).Update(ctx, &request, metav1.UpdateOptions{}, "approval")
			err = errors.Join(err, failed)
		}
	}
	return err
}

// signApproved is the controller manager's signer.
func (c *core) signApproved(ctx context.Context) error {
	requests, err := c.list(ctx, csrs)
	for _, request := range requests {
		if is(&request, "Approved") && text(&request, "status", "certificate") == "" {
			err = errors.Join(err, c.sign(ctx, &request))
		}
	}
	return err
}

func (c *core) sign(ctx context.Context, csr *unstructured.Unstructured) error {
	data, err := base64.StdEncoding.DecodeString(text(csr, "spec", "request"))
	if err != nil {
		return err
	}
	block, _ := pem.Decode(data) // The API server has checked it.
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	usage := x509.ExtKeyUsageClientAuth
	if text(csr, "spec", "signerName") == ServingSigner {
		usage = x509.ExtKeyUsageServerAuth
	}
	der, err := issue(&x509.Certificate{
		Subject: request.Subject, DNSNames: request.DNSNames, IPAddresses: request.IPAddresses,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage},
	}, request.PublicKey, c.signer)
	if err != nil {
		return err
	}
	if err := unstructured.SetNestedField(csr.Object, base64.StdEncoding.EncodeToString(encode("CERTIFICATE", der)), "status", "certificate"); err != nil {
		return err
	}
	_, err = c.admin.Resource(csrs).UpdateStatus(ctx, csr, metav1.UpdateOptions{})
	return err
}

func parseCertificate(data []byte) (*x509.Certificate, error) {
	block, _ := pem.Decode(data)
	if block == nil {
		return nil, errors.New("there is no certificate")
	}
	return x509.ParseCertificate(block.Bytes)
}

// ExpireCertificates stands for a long time without power. It signs the kubelet's two
// certificates again, with an end that has passed. The machine must be a node, and off.
func (m *Machine) ExpireCertificates() error {
	if m.IsOn() {
		return errors.New("the machine is on")
	}
	signer := m.cluster.api().signer
	for _, stored := range []*[]byte{&m.system.clientCert, &m.system.servingCert} {
		cert, err := parseCertificate(*stored)
		if err != nil {
			return err
		}
		cert.NotAfter = time.Now().Add(-time.Second)
		der, err := x509.CreateCertificate(rand.Reader, cert, signer.Leaf, cert.PublicKey, signer.PrivateKey)
		if err != nil {
			return err
		}
		*stored = encode("CERTIFICATE", der)
	}
	return nil
}

// SignerExpiry gives the time by which a cluster that is shut down must be up again.
func (c *Cluster) SignerExpiry() time.Time {
	return c.started.AddDate(1, 0, 0).UTC().Truncate(time.Second)
}

// Approvals gives the name of every CSR, and whether it is approved.
func (c *Cluster) Approvals(ctx context.Context) (map[string]bool, error) {
	requests, err := c.api().list(ctx, csrs)
	approved := map[string]bool{}
	for _, request := range requests {
		approved[request.GetName()] = is(&request, "Approved")
	}
	return approved, err
}
