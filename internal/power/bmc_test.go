package power

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bootd/bootd/lab/bmc"
)

func TestMain(m *testing.M) {
	firstPause = time.Millisecond
	goleak.VerifyTestMain(m)
}

var login = bmc.Login{Username: "operator", Password: "s3cret-pa$$:word"}

func secret(text string) Secret { return Secret{&text} }

func bmcAt(address string) BMC {
	return BMC{Address: address, Username: login.Username, Password: secret(login.Password), Certificate: firstUse()}
}

// firstUse gives a pin that takes the first key for good.
func firstUse() *Pin { return NewPin("", func(shown string) (string, error) { return shown, nil }) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError also holds every error to one line without the password.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", parts)
	}
	if strings.Contains(err.Error(), "s3cret") || strings.ContainsAny(err.Error(), "\r\n\x1b") {
		t.Errorf("%q holds the password or a control character", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}

func wantEvents(t *testing.T, machine *bmc.Recorder, want ...string) {
	t.Helper()
	if got := machine.Events(); !slices.Equal(got, want) {
		t.Fatalf("the machine saw %q, want %q", got, want)
	}
}

// exercise is what every protocol must do, to a machine that starts off.
func exercise(t *testing.T, b BMC, machine *bmc.Recorder) {
	t.Helper()
	restart := func(next Boot) func(context.Context) error {
		return func(ctx context.Context) error { return b.Restart(ctx, next) }
	}
	shutdown := func(ctx context.Context) error {
		_, err := b.Shutdown(ctx)
		return err
	}
	on := func(ctx context.Context) error {
		_, err := b.On(ctx, Boot{})
		return err
	}
	var want []string
	for _, step := range []struct {
		do     func(context.Context) error
		events string
	}{
		{b.Off, ""},
		{restart(Boot{}), "disk"},
		{restart(Boot{Network: true, UEFI: true}), "off network"},
		{restart(Boot{}), "off disk"},
		{b.Off, "off"},
		{restart(Boot{Network: true}), "network"},
		{b.Off, "off"},
		{on, "disk"},
		{on, ""},
		{shutdown, "shutdown"},
		{shutdown, ""},
		{restart(Boot{}), "disk"},
	} {
		must(t, step.do(t.Context()))
		want = append(want, strings.Fields(step.events)...)
		wantEvents(t, machine, want...)
		if on, err := b.Status(t.Context()); err != nil || on.On != machine.IsOn() {
			t.Fatalf("after %q, Status gave %v, %v", want, on, err)
		}
	}
	wrongPassword, wrongUser := b, b
	wrongPassword.Password, wrongUser.Username = secret("s3cret, wrong"), "nobody"
	wantError(t, wrongPassword.Off(t.Context()), "refused the login", "password")
	wantError(t, wrongUser.Off(t.Context()), "refused the login", "username")
	wantEvents(t, machine, want...)
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"redfish://bmc.example/":                         "https://bmc.example",
		"REDFISH://198.18.0.9:8443/redfish/v1/Systems/1": "https://198.18.0.9:8443/redfish/v1/Systems/1",
		"redfish+http://[2001:db8::9]":                   "http://[2001:db8::9]",
		"ipmi://198.18.0.9":                              "ipmi://198.18.0.9:623",
		"ipmi://[2001:db8::9]:6230/":                     "ipmi://[2001:db8::9]:6230",
	} {
		if got, err := parseAddress(address); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v, want %s", address, got, err, want)
		}
	}
	for _, address := range []string{"", "198.18.0.9", "https://bmc", "ipmi://", "ipmi://bmc/x", "ipmi://bmc:0", "ipmi://bmc:65536", "ipmi://root:s3cret", "redfish://bmc?password=s3cret"} {
		_, err := parseAddress(address)
		wantError(t, err, "malformed", "ipmi://HOST")
	}
	_, err := parseAddress("redfish://root:s3cret@bmc")
	wantError(t, err, "password_file")
}
