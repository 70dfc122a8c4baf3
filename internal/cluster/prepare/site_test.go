package prepare

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	standin "github.com/bootd/bootd/lab/installer"
	images "github.com/bootd/bootd/lab/mirror"
)

const (
	build    = "9.0.20250510-0"
	settings = "network: {cidr: 198.18.0.0/24}\ncluster:\n  name: okd\n  base_domain: example.com\n"
	release  = "  release: " + standin.Release + "\n"
	ownFile  = "# mine\napiVersion: v1\nbaseDomain: example.com\nmetadata: {name: okd}\nplatform: {none: {}}\npullSecret: '" + fakeSecret + "'\n"
	userKey  = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f op@example.com"
)

// program is the stand-in's path.
var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "installer")
	if err == nil {
		program, err = standin.Build(dir, nil)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// rig is a site, a mirror with its images, and the stand-in alone on PATH.
type rig struct {
	*testing.T
	dir, bin string
	server   *images.Server
	stream   []byte
	noImages bool
	// ownHosts keeps fillRoles from adding any.
	ownHosts bool
	seen     map[boot.MAC]bool
	said     strings.Builder
}

func newRig(t *testing.T, text string) *rig {
	r := &rig{T: t, dir: t.TempDir(), bin: t.TempDir(), server: images.New(t)}
	r.stream = r.server.SCOS("https://images.invalid", "", build)
	r.must(os.Link(program, filepath.Join(r.bin, installerName)))
	r.must(os.WriteFile(filepath.Join(r.bin, "stream.json"), r.stream, 0o644))
	t.Setenv("PATH", r.bin)
	r.write(config.FileName, text)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.must(os.WriteFile(r.path(name), []byte(text), 0o755))
}

func (r *rig) read(name string) string {
	r.Helper()
	data, err := os.ReadFile(r.path(name))
	r.must(err)
	return string(data)
}

func (r *rig) has(text string, want ...string) {
	r.Helper()
	for _, part := range want {
		if !strings.Contains(text, part) {
			r.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// fillRoles adds the control-plane hosts that the site lacks.
func (r *rig) fillRoles() {
	cfg, err := config.Load(r.dir)
	if err != nil || cfg.Cluster == nil || r.ownHosts {
		return
	}
	roles := site.RolesOf(cfg.Cluster, site.Load(r.dir, cfg).Profiles)
	for n := len(roles.ControlPlane); n < roles.Wanted; n++ {
		r.write(fmt.Sprintf("profiles/52-54-00-00-02-0%d.yaml", n), cp)
	}
}

func (r *rig) say(format string, args ...any) { fmt.Fprintf(&r.said, format+"\n", args...) }

func (r *rig) run() (Result, error) {
	r.Helper()
	r.fillRoles()
	cfg, err := config.Load(r.dir)
	r.must(err)
	return Job{
		Dir: r.dir, Config: cfg, Fetcher: assets.Fetcher{Mirror: r.server.URL}, NoImages: r.noImages,
		Say: r.say, Announce: func(string, Plan) {}, Seen: func([]boot.MAC) (map[boot.MAC]bool, error) { return r.seen, nil },
	}.Run(r.Context())
}

func (r *rig) ok() Result {
	r.Helper()
	result, err := r.run()
	r.must(err)
	return result
}

// fails wants one line, no secret, and the site as it was.
func (r *rig) fails(want ...string) {
	r.Helper()
	r.fillRoles()
	before := r.contents()
	_, err := r.run()
	if err == nil {
		r.Fatalf("no error, want %q", want)
	}
	r.has(err.Error(), want...)
	if text := err.Error(); strings.Contains(text, "\n") || strings.Contains(text+r.said.String(), "SECRET") {
		r.Errorf("said %s%s", &r.said, text)
	}
	if after := r.contents(); after != before {
		r.Errorf("the site was:\n%s\nand is:\n%s", before, after)
	}
}

// contents leaves out what a failure may keep: downloads and bootd's key.
func (r *rig) contents() string {
	var all strings.Builder
	r.must(fs.WalkDir(os.DirFS(r.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "assets" || name == "state" {
			return fs.SkipDir
		}
		data, _ := os.ReadFile(r.path(name))
		fmt.Fprintf(&all, "%s %s %q\n", name, entry.Type(), data)
		return err
	}))
	return all.String()
}

func (r *rig) ownKey() string {
	r.Helper()
	key, err := ssh.ParsePrivateKey([]byte(r.read("state/ssh.key")))
	r.must(err)
	return base64.StdEncoding.EncodeToString(key.PublicKey().Marshal())
}

// bootstrap gives the files in bootstrap.ign.
func (r *rig) bootstrap() map[string]string {
	r.Helper()
	var ignition struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct{ Source string }
			}
		}
	}
	r.must(json.Unmarshal([]byte(r.read("cluster/bootstrap.ign")), &ignition))
	files := map[string]string{}
	for _, f := range ignition.Storage.Files {
		_, text, _ := strings.Cut(f.Contents.Source, ",")
		data, err := base64.StdEncoding.DecodeString(text)
		r.must(err)
		files[f.Path] = string(data)
	}
	return files
}
