package admin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	noToken    = "Authorization: "
	newProfile = "PATCH /api/v1/hosts/02:00:00:00:00:01/profile"
)

func (s site) tokenPath() string { return filepath.Join(s.Dir, "state", "admin.token") }

func TestEveryChangeNeedsTheTokenByDefault(t *testing.T) {
	s := start(t)
	for _, route := range routesInSource(t) {
		if strings.HasPrefix(route, "GET ") {
			continue
		}
		for _, wrong := range []string{"", "Bearer", "Bearer " + s.Token[1:], "Basic " + s.Token} {
			refusal := s.expect(401, strings.Replace(route, "{host}", "02:00:00:00:00:01", 1), `{"role":"worker"}`, noToken+wrong)
			has(t, refusal.body, "bootd dashboard")
		}
	}
	has(t, s.expect(200, "GET /api/v1/hosts", "", noToken).body, "[]")
	s.expect(200, "GET /metrics", "", noToken)
	s.expect(404, "GET /api/v1/dashboard", "", noToken)
	s.expect(404, "GET /api/v1/dashboard", "")
	has(t, s.expect(200, "GET /api/v1/status", "", noToken).body, `"read_only":true`)
	if status := s.expect(200, "GET /api/v1/status", "").body; strings.Contains(status, "read_only") || strings.Contains(status, s.Token) {
		t.Errorf("with the token, the status is %s", status)
	}
	s.expect(200, newProfile, `{"role":"worker"}`)
	if strings.Contains(s.Log(), s.Token[1:]) {
		t.Error("the token is in the log")
	}
}

func TestBootdKeepsItsTokenUntilTheFileIsRemovedOrDamaged(t *testing.T) {
	s := start(t)
	first := s.Token
	if info, err := os.Stat(s.tokenPath()); err != nil || info.Mode() != 0o600 {
		t.Errorf("the token is not private: %v, %v", info, err)
	}
	s.Start()
	s.expect(200, newProfile, `{"role":"worker"}`, "Authorization: Bearer "+first)

	for _, spoil := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 0) }} {
		old := s.Token
		must(t, spoil(s.tokenPath()))
		s.Start()
		s.expect(401, newProfile, `{"role":"worker"}`, "Authorization: Bearer "+old)
		s.expect(401, newProfile, `{"role":"worker"}`, "Authorization: Bearer ")
		saved, err := os.ReadFile(s.tokenPath())
		must(t, err)
		s.expect(200, newProfile, `{"role":"worker"}`, "Authorization: Bearer "+strings.TrimSpace(string(saved)))
	}
}

func TestATokenFileThatCannotBeReadOpensNothing(t *testing.T) {
	s := prepare(t, "")
	must(t, os.MkdirAll(s.tokenPath(), 0o700))
	s.Start()
	has(t, s.Log(), "cannot read the admin token")
	s.expect(401, newProfile, `{"role":"worker"}`, "Authorization: Bearer ")
	s.expect(200, newProfile, `{"role":"worker"}`)
}

func TestTheOperatorsTokenReplacesBootdsOwn(t *testing.T) {
	s := start(t)
	own := s.Token
	s.Write("token", "a+b&c=d#e%f/0123456789")
	s.Write("bootd.yaml", "interface: lo\ndhcp: {mode: off}\nadmin: {token_file: token}\n")
	s.Start()
	s.expect(401, "GET /api/v1/hosts", "", "Authorization: Bearer "+own)
	signIn, err := s.Admin.SignIn(t.Context())
	must(t, err)
	has(t, signIn.Link, s.AdminURL+"/#token=a%2Bb%26c%3Dd%23e%25f%2F0123456789")
}
