package config

import (
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

const (
	// tokenVariable holds the admin token when no file does.
	tokenVariable = "BOOTD_ADMIN_TOKEN"
	// minTokenLen is the only defence against guessing.
	minTokenLen = 16
	makeToken   = "`openssl rand -hex 24` makes one"
)

// DefaultAdmin is the admin address unless the settings name another.
var DefaultAdmin = netip.MustParseAddrPort("127.0.0.1:8081")

// TLS is the admin address's certificate. The zero value means plain HTTP.
type TLS struct {
	// Cert and Key are absolute paths.
	Cert, Key  string
	SelfSigned bool
}

func (c *Config) adminKeys(dir string) yamlfile.Keys {
	return yamlfile.Keys{
		"listen":     yamlfile.Into(&c.Admin, parseListen),
		"names":      yamlfile.Append(&c.AdminNames, parseAdminName),
		"token_file": yamlfile.Into(&c.AdminTokenFile, pathFrom(dir)),
		"tls":        func(n *yamlfile.Node) error { return c.AdminTLS.read(n, dir) },
	}
}

func (t *TLS) read(n *yamlfile.Node, dir string) error {
	if err := n.Read(yamlfile.Keys{
		"cert":        yamlfile.Into(&t.Cert, pathFrom(dir)),
		"key":         yamlfile.Into(&t.Key, pathFrom(dir)),
		"self_signed": yamlfile.Into(&t.SelfSigned, yamlfile.Bool),
	}); err != nil {
		return err
	}
	if (t.Cert == "") != (t.Key == "") || t.SelfSigned && t.Cert != "" {
		return n.Errorf("needs both cert and key, or else self_signed: true")
	}
	return nil
}

func parseAdminName(s string) (string, error) {
	if address, err := netip.ParseAddr(s); err == nil {
		return address.String(), nil
	}
	return parseDomain(s)
}

// AdminToken reads the token that the operator has set, or gives "" if there is none.
// No error shows the token, nor the file's name, which may be a pasted token.
func (c *Config) AdminToken() (string, error) {
	token, source := os.Getenv(tokenVariable), "$"+tokenVariable
	switch {
	case c.AdminTokenFile != "":
		data, err := yamlfile.ReadFile(c.AdminTokenFile, yamlfile.MaxSize)
		if err != nil {
			return "", c.errorf("admin.token_file", "%v: name a file that holds the token and that bootd's user can read; %s", err, makeToken)
		}
		token, source = string(data), "admin.token_file"
	case token == "":
		return "", nil
	}
	token = strings.TrimSpace(token)
	if !ValidToken(token) {
		return "", fmt.Errorf("the token in %s must be one word of at least %d ASCII characters: %s", source, minTokenLen, makeToken)
	}
	return token, nil
}

// ValidToken reports whether a token is long enough, and fit for an HTTP header.
func ValidToken(token string) bool {
	return len(token) >= minTokenLen && !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
}
