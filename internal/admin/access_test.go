package admin_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const token = "3c1f0a9e77b24d5e8a61"

func TestForeignRequestsAreRefused(t *testing.T) {
	s := prepare(t, "admin: {names: [Boot.example.com, 198.18.0.7]}\n")
	s.Start()
	for _, headers := range [][]string{
		{"Host: localhost:9000", "Origin: http://localhost:9000", "Sec-Fetch-Site: same-origin"}, // through ssh -L
		{"Host: 127.0.0.1:9000"}, {"Host: [::1]:9000"}, {"Host: LOCALHOST."}, {"Host: 198.18.0.7:80"},
		{"Host: boot.example.com", "Origin: https://boot.example.com"}, // through a proxy
	} {
		s.expect(200, "GET /api/v1/hosts", "", headers...)
	}
	for _, header := range []string{
		"Host: other.example", "Host: localhost.other.example", "Host: 127.0.0.1.other.example", "Host: 198.18.0.9",
		"Origin: http://other.example", "Origin: null", "Origin: http://localhost:3000", "Origin: " + s.AdminURL + "0",
		"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
	} {
		for _, request := range []string{"GET /", "GET /metrics", "GET /api/v1/events", "PATCH /api/v1/hosts/02:00:00:00:00:01/profile"} {
			s.expect(403, request, `{"role":"worker"}`, header)
		}
	}
	s.expect(200, "GET /", "", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document")
	s.expect(403, "GET /api/v1/cluster/report", "", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document")
	has(t, s.expect(200, "GET /api/v1/hosts", "").body, "[]")
}

func TestATokenIsEnforced(t *testing.T) {
	s := prepare(t, "admin: {token_file: token}\n")
	s.Write("token", token+"\r\n")
	s.Start()
	for _, request := range []string{"GET /api/v1/hosts", "GET /api/v1/events", "GET /metrics", "GET /api/nothing", "POST /api/v1/cluster/reset", "GET /api/v1/hosts?token=" + token} {
		for _, wrong := range []string{"", "Bearer", "Bearer " + token[1:], "Bearer " + token + "0", "Basic " + token} {
			s.expect(401, request, "", "Authorization: "+wrong)
		}
	}
	s.expect(200, "GET /api/v1/hosts", "", "Authorization: bearer "+token)
	s.expect(403, "GET /api/v1/hosts", "", "Authorization: Bearer "+token, "Host: other.example")
	s.expect(404, "GET /api/v1/backup", "", "Authorization: Bearer "+token)
	has(t, s.expect(200, "GET /", "").body, "<html")
	if strings.Contains(s.Log(), token[1:]) {
		t.Error("the token is in the log")
	}
}

func TestTLS(t *testing.T) {
	s := prepare(t, "admin: {tls: {self_signed: true}, names: [boot.example.com]}\n")
	s.Start()
	path := filepath.Join(s.Dir, "state", "admin.pem")
	pair, err := os.ReadFile(path)
	must(t, err)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key is not private: %v, %v", info, err)
	}
	s.transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	s.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pair)
	s.Start() // it keeps the certificate
	has(t, s.AdminURL, "https://")
	s.expect(200, "GET /api/v1/hosts", "", "Origin: "+s.AdminURL)
	s.expect(403, "GET /api/v1/hosts", "", "Origin: "+strings.Replace(s.AdminURL, "https", "http", 1))

	// The names in the operator's own certificate need no setting.
	s.Write("own.pem", string(pair))
	must(t, os.Remove(path))
	s.Write("bootd.yaml", "interface: lo\ndhcp: {mode: off}\nadmin: {tls: {cert: own.pem, key: own.pem}}\n")
	s.Start()
	s.expect(200, "GET /api/v1/hosts", "", "Host: boot.example.com")
	s.expect(403, "GET /api/v1/hosts", "", "Host: other.example.com")
}

func TestABusyPortStopsNothing(t *testing.T) {
	other, err := net.Listen("tcp4", "127.255.0.81:0")
	must(t, err)
	defer other.Close()
	s := prepare(t, fmt.Sprintf("admin: {listen: '%s'}\n", other.Addr()))
	s.Start()
	s.NewMachine().Discover()
	status, err := s.Admin.Status(t.Context())
	must(t, err)
	has(t, fmt.Sprint(status.Problems), other.Addr().String()+" is in use")
	has(t, s.Log(), other.Addr().String()+" is in use")
	_, err = s.Admin.SignIn(t.Context())
	has(t, fmt.Sprint(err), "is in use")

	must(t, other.Close())
	s.Eventually("bootd takes the port over", func() bool {
		status, _ = s.Admin.Status(t.Context())
		return status.Dashboard != "" && len(status.Problems) == 0
	})
	s.AdminURL = status.Dashboard
	s.expect(200, "GET /api/v1/hosts", "")
}

func TestTheAdminAddressCanBeOff(t *testing.T) {
	s := prepare(t, "admin: {listen: off}\n")
	s.Start()
	if s.AdminURL != "" || strings.Contains(s.Log(), "dashboard") {
		t.Errorf("it is at %q", s.AdminURL)
	}
}

func TestNoneOfItIsOnTheBootPort(t *testing.T) {
	s := start(t)
	s.AdminURL = s.URL
	for _, route := range append(routesInSource(t), "GET /index.html") {
		s.expect(404, route, "")
	}
	plain := s.open("GET /", "")
	defer plain.Body.Close()
	if body, err := io.ReadAll(plain.Body); err != nil || strings.Contains(string(body), "<html") {
		t.Errorf("the boot port has a page: %s, %v", body, err)
	}
}

func TestWrongRoutesAnswerInJSON(t *testing.T) {
	s := start(t)
	for request, status := range map[string]int{
		"GET /api": 404, "GET /api/v2/hosts": 404, "GET /api/v1/hosts/": 404, "GET /api/v1//hosts": 404,
		"PUT /api/v1/hosts": 405, "GET /api/v1/hosts/a/order": 405, "POST /metrics": 405, "PATCH /api/v1/hosts/a/profile": 400,
	} {
		var answer struct{ Error string }
		if r := s.expect(status, request, ""); json.Unmarshal([]byte(r.body), &answer) != nil || answer.Error == "" {
			t.Errorf("%s: %s", request, r.body)
		}
	}
	has(t, s.expect(405, "GET /api/v1/hosts/a/order", "").header.Get("Allow"), "POST, DELETE")
}

func TestChangesAreLoggedWithTheirSender(t *testing.T) {
	s := start(t)
	const path = "/api/v1/hosts/02:00:00:00:00:01"
	s.expect(200, "PATCH "+path+"/profile", `{"role":"worker"}`, "Origin: "+s.AdminURL)
	s.expect(403, "POST "+path+"/order", "", "Origin: http://other.example")
	s.expect(404, "DELETE /api/v1/hosts/a%0Ab", "")
	s.expect(200, "GET "+path, "")
	_, err := s.Admin.Forget(t.Context(), "02:00:00:00:00:01")
	must(t, err)

	var lines []string
	for line := range strings.Lines(s.Log()) {
		if strings.Contains(line, `"request":`) && !strings.Contains(line, "GET /api/v1/dashboard") {
			lines = append(lines, line)
		}
	}
	if len(lines) != 4 {
		t.Fatalf("four changes gave %q", lines)
	}
	has(t, s.Log(), `"request":"GET /api/v1/dashboard","via":"socket"`)
	has(t, lines[0], "PATCH "+path, `worker`, `"via":"dashboard"`, `"from":"127.`, "request done")
	has(t, lines[1], "POST "+path, `"via":"api"`, `"from":"127.`, `"status":403`, "request refused")
	has(t, lines[2], `hosts/a\nb`, "no such host")
	has(t, lines[3], "DELETE "+path, fmt.Sprintf(`"via":"socket","uid":%d,"pid":%d`, os.Getuid(), os.Getpid()))
}
