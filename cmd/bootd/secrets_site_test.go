package main

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/cluster/gather"
	"github.com/bootd/bootd/internal/power"
	"github.com/bootd/bootd/lab/installer"
	"github.com/bootd/bootd/lab/loopback"
	"github.com/bootd/bootd/lab/mirror"
)

// The secrets that the test chooses. bootd and the installer make the others.
const (
	pullMarker     = "pull7c1e4b90d2a6"
	manifestMarker = "manifest5f3a81c7e0"
	roleMarker     = "role2d94b6a3f158"
	butaneMarker   = "butane8e07c5d1b3"
	ignitionMarker = "ignition6b2f90e4a7"
	unitMarker     = "unit41a8d7f3c9e5"
	bmcMarker      = "bmc93e6a0b5d7f21"
	proxyMarker    = "proxy0c5d8f2e7b4"
	webhookMarker  = "webhook3b8e5a0f6d1c"
	tokenMarker    = "token7a3e1f6c8d09"

	markedButane = "variant: fcos\nversion: 1.4.0\nstorage:\n  files:\n    - path: /etc/from-butane\n      contents:\n        inline: " + butaneMarker + "\n" +
		"systemd:\n  units:\n    - name: a.service\n      contents: \"[Service]\\nEnvironment=KEY=" + unitMarker + "\\nExecStart=/bin/true\\n\"\n"
	markedIgnition = `{"ignition":{"version":"3.2.0"},"passwd":{"users":[{"name":"ops","passwordHash":"` + ignitionMarker + `"}]}}`
	markedPull     = `{"auths":{"registry.invalid":{"auth":"` + pullMarker + `"}}}`
)

// secretSite is a site with every kind of secret, and all that it has given out.
type secretSite struct {
	shell
	site    *loopback.Site
	secrets secrets
	client  *http.Client
	// receiver is the server of both webhooks, and posted all that it got.
	receiver string
	posted   func() string
	// planted has the files that the test wrote as the operator.
	planted map[string]bool
	// shown has what must hold no secret, by where it came from.
	shown map[string][]byte
	// ran has the commands that were run, and served the API's operations that succeeded.
	ran, served map[string]bool
}

func newSecretSite(t *testing.T) *secretSite {
	site := loopback.NewSite(t)
	s := &secretSite{
		shell: shell{T: t, dir: site.Dir}, site: site,
		planted: map[string]bool{}, shown: map[string][]byte{}, ran: map[string]bool{}, served: map[string]bool{},
		secrets: secrets{
			"pull secret": []byte(pullMarker), "manifest": []byte(manifestMarker), "role's Ignition": []byte(roleMarker),
			"Butane": []byte(butaneMarker), "Ignition": []byte(ignitionMarker), "unit's environment": []byte(unitMarker),
			"BMC password": []byte(bmcMarker), "proxy password": []byte(proxyMarker), "admin token": []byte(tokenMarker),
			"webhook": []byte(webhookMarker),
		},
	}
	// bootd makes a token of its own only while the settings name none.
	site.Start()
	site.Stop()
	s.secrets["bootd's own token"] = []byte(site.Token)
	s.must(errors.Join(os.RemoveAll(s.path("state/last-good")), os.RemoveAll(s.path("cluster")), os.Remove(s.path("bootd.yaml"))))
	s.succeeds("init --interface nope0 --no-probe")
	s.startReceiver()
	s.prepare()
	s.pointAtFailingAPI()
	site.Start()

	s.secrets["install key"] = s.read("state/install.key")
	s.secrets["SSH key"] = privatePart(t, s.read("state/ssh.key"))
	s.secrets["TLS key"] = privatePart(t, s.read("state/admin.pem"))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(s.read("state/admin.pem"))
	s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
	t.Cleanup(s.client.CloseIdleConnections)
	return s
}

// startReceiver refuses each post to /failing, with an answer that repeats the URL.
func (s *secretSite) startReceiver() {
	var mu sync.Mutex
	var bodies strings.Builder
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = io.Copy(&bodies, r.Body)
		if strings.HasPrefix(r.URL.Path, "/failing") {
			http.Error(w, r.URL.Path, http.StatusForbidden)
		}
	}))
	s.Cleanup(server.Close)
	s.receiver = server.URL
	s.posted = func() string {
		mu.Lock()
		defer mu.Unlock()
		return bodies.String()
	}
}

// prepare makes the cluster, after some mistakes next to a secret.
func (s *secretSite) prepare() {
	tool, err := installer.Build(s.TempDir(), mirror.New(s.T).SCOS("https://images.invalid", "", "9.0.1-0"))
	s.must(err)
	settings := "interface: lo\ndhcp: {mode: off}\nnetwork: {cidr: 127.0.0.0/8, gateway: 127.0.0.254}\ndiscovery: {image: kickstart}\n" +
		"admin: {token_file: secrets/token, tls: {self_signed: true}}\n" +
		"notify:\n  - url_file: secrets/webhook\n  - url: " + s.receiver + "/failing/" + webhookMarker + "\n" +
		"cluster:\n  name: okd\n  base_domain: example.com\n  control_planes: 1\n  installer: " + tool + "\n  pull_secret: secrets/pull\n" +
		"  proxy:\n    https: http://ops:" + proxyMarker + "@proxy.invalid:3128\n"
	for _, slip := range [][2]string{
		{"https: http:", "https: socks:"}, {"https: http:", "https: \"http:"}, {"https: http:", "https:http:"}, {"https: http:", "http:"},
		{"    https: http:", "    - http:"}, {"proxy:\n    https:", "proxy:"}, {"    https:", "    no_proxy:"},
		{"secrets/pull", markedPull}, {"secrets/pull", "'" + markedPull + "'"}, {"token_file: secrets/token", "token: " + tokenMarker},
		{"url: http:", "url:http:"}, {"url: http:", "url: htp:"}, {"url: http:", "url_file: http:"}, {"url: http:", "http:"},
	} {
		s.write("bootd.yaml", strings.Replace(settings, slip[0], slip[1], 1))
		s.refuses("check")
		s.refuses("doctor --interface nope0")
	}
	s.write("bootd.yaml", settings)
	// The machines that get these roles come later.
	for i, role := range []string{"bootstrap", "control-plane"} {
		name := fmt.Sprintf("profiles/52-54-00-00-00-0%d.yaml", i)
		s.write(name, "role: "+role)
		defer func() { s.must(os.Remove(s.path(name))) }()
	}
	s.command("check")
	s.has(string(s.shown["bootd check"]), "notify[0] would get no notifications")
	s.plant("secrets/webhook", s.receiver+"/"+webhookMarker+"\n")
	s.plant("secrets/token", tokenMarker+"\n")
	s.plant("manifests/secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: a, namespace: default}\nstringData: {key: "+manifestMarker+"}\n")
	for _, broken := range []string{markedPull[:len(markedPull)-2], strings.Replace(markedPull, "auths", "logins", 1)} {
		s.plant("secrets/pull", broken)
		s.refuses("cluster prepare --no-images")
	}
	s.plant("secrets/pull", markedPull)
	s.succeeds("cluster prepare --no-images")
	s.write("cluster/master.ign", `{"storage":{"files":[{"path":"/etc/role","contents":{"source":"data:,`+roleMarker+`"}}]},`+string(s.read("cluster/master.ign")[1:]))

	key, err := base64.StdEncoding.DecodeString(string(kubeconfigValue("client-key-data").FindSubmatch(s.read("cluster/auth/kubeconfig"))[2]))
	s.must(err)
	s.secrets["kubeconfig key"] = privatePart(s.T, key)
	s.secrets["kubeadmin password"] = s.read("cluster/auth/kubeadmin-password")
}

func kubeconfigValue(key string) *regexp.Regexp { return regexp.MustCompile(`(` + key + `: )(\S+)`) }

// pointAtFailingAPI gives the cluster an API that tells its version, and fails at all else.
func (s *secretSite) pointAtFailingAPI() {
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/version" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, "{}")
	}))
	s.Cleanup(api.Close)
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}))
	text := kubeconfigValue("server").ReplaceAllString(string(s.read("cluster/auth/kubeconfig")), "${1}"+api.URL)
	s.write("cluster/auth/kubeconfig", kubeconfigValue("certificate-authority-data").ReplaceAllString(text, "${1}"+authority))
}

func (s *secretSite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *secretSite) path(name string) string { return filepath.Join(s.dir, name) }

func (s *secretSite) read(name string) []byte {
	s.Helper()
	data, err := os.ReadFile(s.path(name))
	s.must(err)
	return data
}

func (s *secretSite) plant(name, contents string) {
	s.planted[name] = true
	s.site.Write(name, contents)
}

func (s *secretSite) note(source, text string) {
	s.shown[source] = append(s.shown[source], text+"\n"...)
}

// command notes all that a command prints.
func (s *secretSite) command(line string) int {
	s.Helper()
	args := strings.Fields(line)
	cmd, _, err := newRoot().Find(args)
	s.must(err)
	s.ran[cmd.CommandPath()] = true
	status, stdout, stderr := s.run(args...)
	if s.note("bootd "+line, stdout+stderr); status == exitUsage {
		s.Fatalf("%s: %s", line, stderr)
	}
	return status
}

func (s *secretSite) succeeds(line string) {
	s.Helper()
	if s.command(line) != 0 {
		s.Fatalf("%s failed: %s", line, s.shown["bootd "+line])
	}
}

func (s *secretSite) refuses(line string) {
	s.Helper()
	if s.command(line) == 0 {
		s.Fatalf("%s did not fail: %s", line, s.shown["bootd "+line])
	}
}

// gatherFrom writes a bundle as the command does, but from one stand-in for all
// hosts, as the command knows only port 22. Each program there prints journal.
func (s *secretSite) gatherFrom(journal string) {
	_, private, _ := ed25519.GenerateKey(nil)
	key, err := ssh.NewSignerFromKey(private)
	s.must(err)
	settings := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return &ssh.Permissions{}, nil }}
	settings.AddHostKey(key)
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	s.must(err)
	defer l.Close()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go answerAllCommands(conn, settings, journal)
		}
	}()

	req, err := gather.NewRequest(s.Context(), client.Client{Dir: s.dir}, gather.KeySources{})
	s.must(err)
	for i := range req.Hosts {
		req.Hosts[i].Address = l.Addr().(*net.TCPAddr).AddrPort()
		req.Hosts[i].HostKey = power.NewPin(ssh.FingerprintSHA256(key.PublicKey()), func(shown string) (string, error) { return shown, nil })
	}
	file, missing, err := gather.Write(s.Context(), s.path("cluster"), req)
	s.must(err)
	bundle := s.read("cluster/" + filepath.Base(file))
	s.note("the log bundle", fmt.Sprint(string(bundle), missing))
	if (secrets{"journal": []byte("Command line:")}).in(bundle) == nil {
		s.Errorf("the bundle lacks the journal: %v", missing)
	}
}

func answerAllCommands(conn net.Conn, settings *ssh.ServerConfig, output string) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, settings)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for opened := range channels {
		if opened.ChannelType() != "session" {
			_ = opened.Reject(ssh.Prohibited, "no forwarding")
			continue
		}
		session, requests, err := opened.Accept()
		if err != nil {
			return
		}
		for r := range requests {
			if _ = r.Reply(true, nil); r.Type == "exec" {
				_, _ = io.WriteString(session, output)
				_, _ = session.SendRequest("exit-status", false, make([]byte, 4))
				_ = session.Close()
			}
		}
	}
}
