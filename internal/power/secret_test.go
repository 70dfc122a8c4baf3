package power

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/rs/zerolog"
)

func TestSecretIsHidden(t *testing.T) {
	b := bmcAt("ipmi://bmc")
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		for _, value := range []any{b.Password, &b.Password, b, &b, struct{ private BMC }{b}} {
			fmt.Fprintf(&out, verb+"\n", value)
		}
	}
	must(t, json.NewEncoder(&out).Encode(b))
	must(t, yaml.NewEncoder(&out).Encode(b))
	log := zerolog.New(&out)
	log.Info().Interface("bmc", b).Msgf("%v", b)
	if strings.Contains(out.String(), "s3cret") || !strings.Contains(out.String(), `"Password":"[hidden]"`) {
		t.Error(out.String())
	}
}

func TestReadSecret(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	_, err := ReadSecret(file, "")
	wantError(t, err, file, "check the path")
	for _, saved := range []string{"pä ", "pä \n", "pä \r\n\r\n", "\ufeffpä \n", "p\xe4 \n", "\xff\xfep\x00\xe4\x00 \x00\r\x00\n\x00"} {
		must(t, os.WriteFile(file, []byte(saved), 0o600))
		if got, err := ReadSecret(file, ""); err != nil || got.reveal() != "pä " {
			t.Errorf("%q: got %q, %v", saved, got.reveal(), err)
		}
	}
	for _, saved := range []string{"", "\n", "root\ns3cret\n"} {
		must(t, os.WriteFile(file, []byte(saved), 0o600))
		_, err = ReadSecret(file, "")
		wantError(t, err, file, "one line")
	}
	t.Setenv("BMC_PASSWORD", "")
	_, err = ReadSecret("", "BMC_PASSWORD")
	wantError(t, err, "BMC_PASSWORD", "not set")
	t.Setenv("BMC_PASSWORD", "s3cret\n")
	if got, err := ReadSecret("", "BMC_PASSWORD"); err != nil || got.reveal() != "s3cret" {
		t.Errorf("got %q, %v", got.reveal(), err)
	}
	_, err = ReadSecret(file, "BMC_PASSWORD")
	wantError(t, err, "either")
	_, err = ReadSecret("", "")
	wantError(t, err, "password_file or password_env")
}
