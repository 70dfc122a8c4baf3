package power

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

const hidden = "[hidden]"

// A Secret is a password that prints, logs and marshals as "[hidden]".
type Secret struct {
	// A pointer, since fmt prints unexported fields without asking their methods.
	text *string
}

// ReadSecret reads a password from a file, or else from the environment
// variable env. Call it at each use, so that a new password needs no restart.
func ReadSecret(file, env string) (Secret, error) {
	switch {
	case file != "" && env != "":
		return Secret{}, errors.New("the BMC password has two sources: keep either password_file or password_env")
	case file != "":
		return readSecretFile(file)
	case env == "":
		return Secret{}, errors.New("the BMC has no password: set password_file or password_env")
	}
	text := strings.TrimRight(os.Getenv(env), "\r\n")
	if text == "" {
		return Secret{}, fmt.Errorf("the variable %q is empty or not set: put the BMC password in it, in the environment of bootd serve", env)
	}
	return Secret{&text}, nil
}

func readSecretFile(file string) (Secret, error) {
	data, err := yamlfile.ReadFile(file, yamlfile.MaxSize)
	if err != nil {
		return Secret{}, fmt.Errorf("the BMC password file %q %w", file, err)
	}
	// Spaces stay, as they may be part of the password.
	text := strings.Trim(yamlfile.Decode(data), "\r\n")
	if text == "" || strings.ContainsAny(text, "\r\n") {
		return Secret{}, fmt.Errorf("%q does not hold exactly one line: put only the BMC password in it", file)
	}
	return Secret{&text}, nil
}

// Format hides the password from every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hidden) }

// MarshalText hides the password from JSON and YAML.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

func (s Secret) reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

// quote makes a BMC's own words fit for an error. Some repeat the request.
func (b BMC) quote(text string) string {
	password := b.Password.reveal()
	basic := base64.StdEncoding.EncodeToString([]byte(b.Username + ":" + password))
	return oneLine(strings.NewReplacer(basic, hidden, password, hidden).Replace(text))
}

func oneLine(text string) string {
	return yamlfile.Printable(strings.Join(strings.Fields(text), " "), 300)
}
