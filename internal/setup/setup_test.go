package setup

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
)

// operator gives one answer to every question, and keeps what it is told.
type operator struct {
	iface    string
	yes      bool
	asked    func()
	warnings []string
	// typed are the answers to the questions that take text.
	typed []string
}

func (o *operator) Choose(context.Context, []probe.Link) (string, error) {
	if o.asked != nil {
		o.asked()
	}
	return o.iface, nil
}

func (o *operator) Ask(_ context.Context, _, byDefault string) (string, error) {
	answer := o.typed[0]
	o.typed = o.typed[1:]
	return cmp.Or(answer, byDefault), nil
}

func (o *operator) Confirm(context.Context, string) (bool, error) { return o.yes, nil }
func (o *operator) Say(string, ...any)                            {}
func (o *operator) Warn(format string, args ...any) {
	o.warnings = append(o.warnings, fmt.Sprintf(format, args...))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAKeyIsTakenOnlyAfterAYes(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SUDO_USER", "")
	key, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	must(t, err)
	must(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	must(t, os.WriteFile(filepath.Join(home, ".ssh", "id_ed25519.pub"), ssh.MarshalAuthorizedKey(key), 0o600))
	for yes, keys := range map[bool]int{false: 0, true: 1} {
		dir := t.TempDir()
		s := Setup{Operator: &operator{iface: "nope0", yes: yes}, NoProbe: true, Platform: "none"}
		must(t, s.Run(t.Context(), dir))
		cfg, err := config.Load(dir)
		must(t, err)
		if cfg.Interface != "nope0" || len(cfg.SSHKeys) != keys {
			t.Errorf("after the answer %v: %+v", yes, cfg)
		}
	}
}

func TestAFileThatAppearsDuringTheQuestionsStays(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, config.FileName)
	s := Setup{Operator: &operator{asked: func() { must(t, os.WriteFile(path, []byte("theirs"), 0o644)) }}}
	err := s.Run(t.Context(), dir)
	if text, _ := os.ReadFile(path); err == nil || string(text) != "theirs" {
		t.Errorf("got %v, and the file holds %q", err, text)
	}
}

func TestBesideAnotherServerItHandsOutNoAddresses(t *testing.T) {
	offer := probe.Offer{Server: netip.MustParseAddr("198.18.0.2"), Address: netip.MustParseAddr("198.18.0.50"), Gateway: netip.MustParseAddr("198.18.0.254")}
	o := &operator{}
	s := Setup{Operator: o}
	must(t, s.fitBeside(offer, netip.MustParsePrefix("198.18.0.1/24")))
	if s.Mode != config.ModeProxy || s.Gateway != offer.Gateway || o.warnings != nil {
		t.Errorf("got %+v with %q", s.Proposal, o.warnings)
	}

	s = Setup{Operator: o}
	must(t, s.fitBeside(offer, netip.MustParsePrefix("198.51.100.1/24")))
	if s.Gateway.IsValid() || len(o.warnings) != 1 {
		t.Errorf("from another network: got %+v with %q", s.Proposal, o.warnings)
	}

	s.Mode = config.ModeServer
	if err := s.fitBeside(offer, netip.MustParsePrefix("198.18.0.1/24")); err == nil {
		t.Error("two servers were allowed")
	}
}

func TestPlatformBareMetalIsOfferedUntilTheAnswersWork(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SUDO_USER", "")
	dir := t.TempDir()
	o := &operator{iface: "lo", yes: true, typed: []string{
		"lab.example.com", "127.0.0.1", "127.0.0.6", "127.0.0.53, 127.0.0.54", "127.0.0.123", // The API's address is the box's.
		"", "127.0.0.5", "", "", "",
	}}
	must(t, (&Setup{Operator: o, NoProbe: true}).Run(t.Context(), dir))
	cfg, err := config.Load(dir)
	must(t, err)
	k := cfg.Cluster
	const want = "true lab.example.com 127.0.0.5 127.0.0.6 [127.0.0.53 127.0.0.54] [127.0.0.123]\n"
	if got := fmt.Sprintln(k.BareMetal, k.Domain(), k.APIAddress, k.IngressAddress, cfg.Network.DNS, cfg.Network.NTP); got != want {
		t.Errorf("got %s", got)
	}
}
