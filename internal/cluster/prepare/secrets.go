package prepare

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const hidden = "[hidden]"

var (
	backticked = regexp.MustCompile("`.*` ")
	urlLogin   = regexp.MustCompile(`://\S*@`)
	// credential finds the values in a pull secret, even one that is cut short.
	credential = regexp.MustCompile(`(?i)"(?:auth|password|\w*token)"\s*:\s*"([^"]+)`)
	password   = regexp.MustCompile(`(?im)\bpassword:\s*["']?(.*?)["']?\s*$`)
)

// secrets lists what the installer may quote from the file, longest first.
func (c installConfig) secrets() []string {
	secrets := []string{strings.TrimSpace(c.PullSecret)}
	for _, match := range slices.Concat(credential.FindAllStringSubmatch(c.PullSecret, -1), password.FindAllStringSubmatch(string(c.text), -1)) {
		secrets = append(secrets, match[1])
	}
	for _, u := range []string{c.Proxy.HTTP, c.Proxy.HTTPS} {
		if at := strings.LastIndex(u, "@"); at >= 0 {
			secrets = append(secrets, u[:at])
		}
	}
	// Validation quotes a value, and the logger may quote the message again.
	for _, secret := range secrets {
		secrets = append(secrets, escaped(secret), escaped(escaped(secret)))
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}

func escaped(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

func censor(text string, secrets []string) string {
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	return urlLogin.ReplaceAllString(text, "://"+hidden+"@")
}
