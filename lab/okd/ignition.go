package okd

import (
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"
)

// A system is what Ignition leaves on a machine.
type system struct {
	files map[string][]byte
	// keys are those of the user core.
	keys []string
	// hostKey is sshd's. It is nil for a system that makes its own.
	hostKey []byte
	units   map[string]types.Unit
	// These are the kubelet's, and outlast a boot.
	kubeletKey              *ecdsa.PrivateKey
	clientCert, servingCert []byte
	// chassis is the ID that Open vSwitch makes at the first boot.
	chassis string
}

// pool gives "" on a bootstrap host.
func (s *system) pool() string { return strings.TrimPrefix(string(s.files[poolFile]), "pool ") }

const hostKeyPath = "/etc/ssh/ssh_host_ed25519_key"

// ignite does what the Ignition of SCOS 4.19 does with a config's files and keys.
func (b *boot) ignite(raw []byte) (*system, error) {
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	config, err := b.render(raw, trust)
	if err != nil {
		return nil, err
	}
	s := &system{files: map[string][]byte{}, units: map[string]types.Unit{}}
	for _, unit := range config.Systemd.Units {
		s.units[unit.Name] = unit
	}
	for _, file := range config.Storage.Files {
		if s.files[file.Path], err = b.resource(file.Contents, trust); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
		// sshd ignores a key that others can read, and Ignition's default mode is 0644.
		if file.Path == hostKeyPath && file.Mode != nil && *file.Mode&0o077 == 0 {
			s.hostKey = s.files[file.Path]
		}
	}
	for _, user := range config.Passwd.Users {
		for _, key := range user.SSHAuthorizedKeys {
			if user.Name == "core" {
				s.keys = append(s.keys, strings.TrimSpace(string(key)))
			}
		}
	}
	return s, nil
}

// render fetches the configs that a config names, and merges them over it.
func (b *boot) render(raw []byte, trust *tls.Config) (types.Config, error) {
	config, report, err := v3_5.ParseCompatibleVersion(raw)
	if err != nil {
		return config, faultf("the Ignition config is not valid: %w: %s", err, report)
	}
	for _, authority := range config.Ignition.Security.TLS.CertificateAuthorities {
		pem, err := b.resource(authority, trust)
		if err != nil {
			return config, err
		}
		trust.RootCAs.AppendCertsFromPEM(pem)
	}
	for _, source := range config.Ignition.Config.Merge {
		raw, err := b.resource(source, trust)
		if err != nil {
			return config, err
		}
		child, err := b.render(raw, trust)
		if err != nil {
			return config, err
		}
		config = v3_5.Merge(config, child)
	}
	return config, nil
}

func (b *boot) resource(r types.Resource, trust *tls.Config) ([]byte, error) {
	if r.Source == nil {
		return nil, nil
	}
	data, err := b.fetch(*r.Source, trust)
	if err != nil {
		return nil, err
	}
	if r.Compression != nil && *r.Compression == "gzip" {
		unpacked, err := gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = io.ReadAll(unpacked)
		}
		if err != nil {
			return nil, fault{err}
		}
	}
	if want := r.Verification.Hash; want != nil && *want != fmt.Sprintf("sha512-%x", sha512.Sum512(data)) {
		return nil, faultf("the contents do not have the hash %s", *want)
	}
	return data, nil
}

// fetch tries for ever, except after a status under 500.
func (b *boot) fetch(url string, trust *tls.Config) ([]byte, error) {
	if strings.HasPrefix(url, "data:") {
		decoded, err := dataurl.DecodeString(url)
		if err != nil {
			return nil, fault{err}
		}
		return decoded.Data, nil
	}
	var data bytes.Buffer
	err := b.retry(func() error {
		data.Reset()
		err := b.request(http.MethodGet, url, trust, nil, &data)
		if status, ok := errors.AsType[statusError](err); ok && status.code < http.StatusInternalServerError {
			return faultf("Ignition gives up on %s: %w", url, err)
		}
		return err
	})
	return data.Bytes(), err
}
