package profiles

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// No error about a BMC quotes a value, as any of them may be a misplaced password.
const passwordCure = "put the password in a file and name it with password_file, or name a variable with password_env"

var (
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// This also matches password:secret, which YAML takes for one key.
	passwordKey = regexp.MustCompile(`(?i)^(password|passwd|pass|pwd)($|[:= ])`)
)

// bmcSettings is one file's bmc key. What is empty is left to a lower layer.
type bmcSettings struct {
	BMC
	insecure, checkIdentity *bool
}

func (s *bmcSettings) read(n *yamlfile.Node) error {
	for _, entry := range n.Entries() {
		if passwordKey.MatchString(entry.Name()) {
			return n.ErrorAt(entry, "a profile must not hold a password: "+passwordCure)
		}
	}
	err := n.Read(yamlfile.Keys{
		"address":        yamlfile.Into(&s.Address, parseBMCAddress),
		"username":       yamlfile.Into(&s.Username, parseOneLine),
		"password_file":  yamlfile.Into(&s.PasswordFile, parseOneLine),
		"password_env":   yamlfile.Into(&s.PasswordEnv, parseEnvName),
		"insecure":       yamlfile.Into(&s.insecure, parseSwitch),
		"check_identity": yamlfile.Into(&s.checkIdentity, parseSwitch),
	})
	if err == nil && s.PasswordFile != "" && s.PasswordEnv != "" {
		return n.Errorf("has both password_file and password_env: keep one")
	}
	return err
}

func parseBMCAddress(s string) (string, error) {
	if strings.ContainsAny(s, "@?#") {
		return "", errors.New("must not hold credentials or a query: give the user as username, and " + passwordCure)
	}
	scheme, rest, ok := strings.Cut(s, "://")
	if scheme = strings.ToLower(scheme); !ok || !slices.Contains([]string{"redfish", "redfish+http", "ipmi"}, scheme) {
		return "", errors.New("has no scheme that bootd knows: start it with redfish:// (HTTPS), redfish+http:// or ipmi://")
	}
	u, err := url.Parse(scheme + "://" + rest)
	if err == nil && u.Port() != "" {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	if err != nil || u.Hostname() == "" || strings.ContainsFunc(rest, unicode.IsSpace) {
		return "", errors.New("is not a URL: write one such as ipmi://198.18.0.9:623 or redfish://198.18.0.9/redfish/v1/Systems/1")
	}
	return scheme + "://" + rest, nil
}

func parseOneLine(s string) (string, error) {
	if strings.ContainsFunc(s, unicode.IsControl) {
		return "", errors.New("holds a line break or control character: write it on one line")
	}
	return s, nil
}

func parseEnvName(s string) (string, error) {
	if !identifier.MatchString(s) {
		return "", errors.New("is not the name of a variable: write one such as BMC_PASSWORD, with no $")
	}
	return s, nil
}

func (s *bmcSettings) apply(to *BMC) {
	to.Address, to.Username = cmp.Or(s.Address, to.Address), cmp.Or(s.Username, to.Username)
	if s.PasswordFile != "" || s.PasswordEnv != "" {
		to.PasswordFile, to.PasswordEnv = s.PasswordFile, s.PasswordEnv
	}
	override(&to.Insecure, s.insecure)
	if s.checkIdentity != nil {
		to.SkipIdentity = !*s.checkIdentity
	}
}

// Target gives the controller that the address names, the same in any spelling and
// either protocol, and the path of the system, or "" if it names none.
func (b BMC) Target() (controller, system string) {
	u, err := url.Parse(b.Address)
	if err != nil {
		return b.Address, ""
	}
	controller = strings.ToLower(u.Hostname())
	usual := map[string]string{"redfish": "443", "redfish+http": "80", "ipmi": "623"}[u.Scheme]
	if u.Port() != "" && u.Port() != usual {
		controller = net.JoinHostPort(controller, u.Port())
	}
	system = strings.TrimRight(u.Path, "/")
	if system == "/redfish/v1" || system == "/redfish/v1/Systems" {
		system = ""
	}
	return controller, system
}

// PinScope gives the host and port whose certificate is pinned, or "" if there is
// no certificate or a CA vouches for it.
func (b BMC) PinScope() string {
	u, err := url.Parse(b.Address)
	if err != nil || u.Scheme != "redfish" || !b.Insecure {
		return ""
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), "443"))
}

// PasswordFile gives the file's own bmc.password_file, or "".
func (s *Settings) PasswordFile() string { return s.bmc.PasswordFile }
