package admin

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/config"
)

const (
	// certificateLife is the longest that Apple's systems accept.
	certificateLife = 825 * 24 * time.Hour
	renewAhead      = 90 * 24 * time.Hour
)

// Access is who may use the admin address, and how.
type Access struct {
	token string
	// openToRead is true when only changes need the token.
	openToRead bool
	// unsaved is the file that the token is yet to be saved in, or "".
	unsaved string
	// names are those that bootd goes by, beside loopback and its own address.
	names []string
	// tls is nil for plain HTTP.
	tls *tls.Config
}

// LoadAccess reads the token and the certificate that the settings name. If they
// name no token, bootd uses one of its own. It gives nil if the admin address is off.
func LoadAccess(dir string, cfg *config.Config, log zerolog.Logger) (*Access, error) {
	if !cfg.Admin.IsValid() {
		return nil, nil
	}
	token, err := cfg.AdminToken()
	if err != nil {
		return nil, err
	}
	x := &Access{token: token, names: slices.Clone(cfg.AdminNames)}
	local := cfg.Admin.Addr().IsLoopback()
	if token == "" {
		x.openToRead = local
		x.loadOwnToken(filepath.Join(dir, tokenFile), log)
	}
	if name, err := os.Hostname(); err == nil && !local {
		x.names = append(x.names, strings.ToLower(name))
	}
	switch t := cfg.AdminTLS; {
	case t.Cert != "":
		certificate, err := tls.LoadX509KeyPair(t.Cert, t.Key)
		if err != nil {
			return nil, fmt.Errorf("admin.tls: %w: `cert` and `key` must name a PEM certificate and its key, which bootd's user can read", err)
		}
		x.tls = &tls.Config{Certificates: []tls.Certificate{certificate}}
	case !t.SelfSigned && !local:
		log.Warn().Msg("the admin token crosses the network in the clear: set `admin.tls` in bootd.yaml")
	}
	return x, nil
}

// selfSign takes a certificate for bootd's present address, if the settings ask for one.
func (x *Access) selfSign(dir string, cfg *config.Config, log zerolog.Logger) error {
	if !cfg.AdminTLS.SelfSigned {
		return nil
	}
	subjects := append([]string{"localhost", "127.0.0.1", "::1", cfg.Address.String()}, x.names...)
	if address := cfg.Admin.Addr(); !address.IsUnspecified() {
		subjects = append(subjects, address.WithZone("").String())
	}
	certificate, err := selfSigned(filepath.Join(dir, "state", "admin.pem"), subjects, log)
	if err != nil {
		return err
	}
	log.Info().Str("sha256", fmt.Sprintf("%X", sha256.Sum256(certificate.Leaf.Raw))).Msg("the dashboard's certificate is self-signed")
	x.tls = &tls.Config{Certificates: []tls.Certificate{certificate}}
	return nil
}

// selfSigned keeps its certificate for as long as it fits, as browsers have been
// told to trust that very one.
func selfSigned(path string, subjects []string, log zerolog.Logger) (tls.Certificate, error) {
	kept, err := tls.LoadX509KeyPair(path, path)
	if err == nil && time.Until(kept.Leaf.NotAfter) > renewAhead &&
		!slices.ContainsFunc(subjects, func(s string) bool { return kept.Leaf.VerifyHostname(s) != nil }) {
		return kept, nil
	}
	data, err := sign(subjects)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("cannot make a certificate for %s: %w: correct `admin.names`, or name your own in `admin.tls`", strings.Join(subjects, ", "), err)
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, data, 0o600)); err != nil {
		log.Warn().Err(err).Msg("cannot keep the dashboard's certificate, so the next start makes another")
	}
	return tls.X509KeyPair(data, data)
}

// sign gives a certificate and its key, as PEM.
func sign(subjects []string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	start := time.Now().Add(-24 * time.Hour)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "bootd"}, NotBefore: start, NotAfter: start.Add(certificateLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, s := range subjects {
		if address, err := netip.ParseAddr(s); err == nil {
			template.IPAddresses = append(template.IPAddresses, net.IP(address.AsSlice()))
		} else {
			template.DNSNames = append(template.DNSNames, s)
		}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), err
}
