package profiles

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// Encrypt says what unlocks an encrypted root filesystem. Any one of the TPM
// and the Tang servers is enough. The zero value means no encryption.
type Encrypt struct {
	TPM2 bool
	Tang []Tang
}

// On reports whether the root filesystem is encrypted.
func (e Encrypt) On() bool { return e.TPM2 || len(e.Tang) > 0 }

// Tang is a key server, and the thumbprint of the signing key that it must have.
type Tang struct {
	URL, Thumbprint string
}

func (s *Settings) readEncrypt(n *yamlfile.Node) error {
	e := &Encrypt{}
	s.encrypt = e
	if n.IsList() {
		return n.Errorf("expected tpm2, none or keys: write Tang servers as encrypt: {tang: [{url: URL, thumbprint: THUMBPRINT}]}")
	}
	if !n.IsMapping() {
		return yamlfile.Into(&e.TPM2, parseEncryptWord)(n)
	}
	if err := n.Read(yamlfile.Keys{"tpm2": yamlfile.Into(&e.TPM2, yamlfile.Bool), "tang": e.readTang}); err != nil {
		return err
	}
	// A template that left its value out must not mean "no encryption".
	if !e.On() {
		return n.Errorf("names nothing to unlock the disk with: give tpm2: true or a tang server, or write encrypt: none")
	}
	return nil
}

// parseEncryptWord reports whether the word asks for the TPM.
func parseEncryptWord(s string) (bool, error) {
	on, err := yamlfile.Bool(s)
	if err == nil && !on {
		return false, nil
	}
	word, err := yamlfile.Choice("tpm2", "none")(s)
	if err != nil {
		return false, fmt.Errorf("%w, or write Tang servers as encrypt: {tang: [{url: URL, thumbprint: THUMBPRINT}]}", err)
	}
	return word == "tpm2", nil
}

func (e *Encrypt) readTang(list *yamlfile.Node) error {
	for _, n := range list.Items() {
		var server Tang
		if err := n.Read(yamlfile.Keys{
			"url":        yamlfile.Into(&server.URL, parseTangURL),
			"thumbprint": yamlfile.Into(&server.Thumbprint, parseThumbprint),
		}); err != nil {
			return err
		}
		if server.URL == "" || server.Thumbprint == "" {
			return n.Errorf("a server needs both url and thumbprint: `tang-show-keys` on the server prints the thumbprint")
		}
		if slices.ContainsFunc(e.Tang, func(other Tang) bool { return other.URL == server.URL }) {
			return n.Errorf("%s is listed twice: correct or remove one", yamlfile.Show(server.URL))
		}
		e.Tang = append(e.Tang, server)
	}
	return nil
}

func parseTangURL(s string) (string, error) {
	if strings.Contains(s, "@") {
		return "", errors.New("the URL must not hold a login, since it is stored on the disk unencrypted: remove it")
	}
	u, err := url.Parse(s)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(s, "?# ") {
		return "", fmt.Errorf("%s is not a Tang server's URL: write one such as http://198.18.0.5:7500", yamlfile.Show(s))
	}
	// Clevis appends /adv to it.
	return strings.TrimRight(u.String(), "/"), nil
}

// parseThumbprint takes the SHA-256 or SHA-1 thumbprint of a key (RFC 7638).
func parseThumbprint(s string) (string, error) {
	sum, err := base64.RawURLEncoding.DecodeString(s)
	if err != nil || len(sum) != 32 && len(sum) != 20 || strings.ContainsAny(s, "\r\n") {
		return "", fmt.Errorf("%s is not a key's thumbprint: copy the 43 characters (27 from an old server) that `tang-show-keys` prints on the server", yamlfile.Show(s))
	}
	return s, nil
}
