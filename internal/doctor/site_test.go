package doctor_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/doctor"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/lab/loopback"
)

// The tests that need a network of their own are in lab/clients.

const settings = "interface: lo\ndhcp: {mode: off}\nadmin: {listen: off}\nnetwork: {gateway: 127.0.0.254}\n"

type patient struct {
	*loopback.Site
	t       *testing.T
	ahead   time.Duration
	noAgent error
}

func newPatient(t *testing.T) *patient {
	t.Parallel()
	p := &patient{Site: loopback.NewSite(t), t: t}
	p.Write("bootd.yaml", settings+"discovery: {image: kickstart}\n")
	return p
}

func (p *patient) remove(names ...string) {
	for _, name := range names {
		if err := os.RemoveAll(filepath.Join(p.Dir, name)); err != nil {
			p.t.Fatal(err)
		}
	}
}

// has takes patterns, each of which starts with the name of a check.
func (p *patient) has(patterns ...string) {
	p.t.Helper()
	report, err := doctor.Examine(p.t.Context(), doctor.Options{
		Dir: p.Dir, NoProbe: true, Now: func() time.Time { return time.Now().Add(p.ahead) },
		Agent: func(boot.Arch) ([]byte, error) { return nil, p.noAgent },
	})
	if err != nil {
		p.t.Fatal(err)
	}
	var text strings.Builder
	for _, c := range report.Checks {
		fmt.Fprintf(&text, "%s %s %s %v\n", c.Name, c.State, c.Detail, c.Findings)
		for _, f := range c.Findings {
			if f.Cause == "" || f.Cure == "" {
				p.t.Errorf("%s has half a finding: %+v", c.Name, f)
			}
		}
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(text.String()) {
			p.t.Errorf("no %q in:\n%s", pattern, &text)
		}
	}
}

func TestBadSettingsHideTheRest(t *testing.T) {
	p := newPatient(t)
	p.Write("bootd.yaml", "interface: lo\ndhcp: {mode: srever}\n")
	p.has("settings failed .*bootd.yaml:2", "ports skipped .*because of settings", "balancer skipped .*because of settings")
	p.remove("bootd.yaml")
	p.has("settings failed .*bootd init")
	p.Write("bootd.yaml", "")
	p.has("settings passed", "interface failed .*never guesses", "profiles passed")
	p.Write("bootd.yaml", "interface: lo\nadmin: {token_file: token}\n")
	p.has("files failed .*admin.token_file")
	p.Write("token", strings.Repeat("a", 40))
	p.has("files passed")
}

func TestImagesAndIgnitionAreFaultsOnceAProfileNeedsThem(t *testing.T) {
	p := newPatient(t)
	p.remove("cluster", "assets/scos")
	p.Write("profiles/02-00-00-00-00-01.yaml", "role: discovery\n")
	p.has("images next .*assets fetch scos", "ignition next .*cluster prepare", "discovery passed CentOS")
	p.Write("profiles/02-00-00-00-00-01.yaml", "role: worker\nhostname: w0\n")
	p.has("images failed .*no SCOS image", "ignition failed .*role of w0")
	p.Write("cluster/worker.ign", `{"ignition":`)
	p.has(`ignition failed [^}]*cluster/worker.ign[^}]*}]$`, "profiles passed")

	p.Write("cluster/worker.ign", `{"ignition":{"version":"3.2.0"}}`)
	p.Import(assets.SCOS, "scos-1-live-kernel.x86_64", "scos-1-live-initramfs.x86_64.img", "scos-1-live-rootfs.x86_64.img")
	p.has("images passed SCOS 1", "ignition passed")
	p.Write("cluster/build", "2\n")
	p.has("images failed .*no SCOS image of build 2")
	p.Write("bootd.yaml", settings+"install: {build: '1'}\n")
	p.has("images warning .*release has SCOS 2")
	p.Write("assets/scos/1/x86_64/scos-1-live-rootfs.x86_64.img", "cut")
	p.has("images failed .*assets/scos/1/x86_64 is incomplete")
}

func TestAnInstalledHostNeedsNoImage(t *testing.T) {
	p := newPatient(t)
	p.Start()
	m := p.NewMachine()
	m.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	m.Install()
	p.remove("assets/scos")
	p.has("images next")
	p.Stop()
	p.has("images next")
	p.Start()
	if _, err := p.Admin.Order(t.Context(), "w0", admin.Agreement{}); err != nil {
		t.Fatal(err)
	}
	p.has("images failed")
}

func TestBadProfilesAndMissingLoaders(t *testing.T) {
	p := newPatient(t)
	for i := range 7 {
		p.Write(fmt.Sprintf("profiles/02-00-00-00-00-0%d.yaml", i), "role: boss\n")
	}
	p.has("profiles failed .*00-00.yaml:1.*2 more like these", "images passed")
	p.remove("profiles")
	p.Write("profiles/02-00-00-00-00-01.yaml", "role: worker\nloader: mine.efi\nsecure_boot: true\n")
	p.has("profiles passed 1", "images failed .*no signed shim.*assets/loaders/mine.efi is missing")
}

func TestDiscoveryNeedsAKernel(t *testing.T) {
	p := newPatient(t)
	p.remove("assets/centos")
	p.has("discovery failed .*no CentOS Stream image")
	p.Write("bootd.yaml", settings+"discovery: {kernel: vmlinuz, modules: modules}\n")
	p.has("discovery failed .*cannot read the kernel.*assets fetch centos")
	kernel := make([]byte, 0x400)
	copy(kernel[0x202:], "HdrS")
	kernel[0x236] = 1
	p.Write("vmlinuz", string(kernel))
	p.Write("modules/modules.builtin", "")
	p.has("discovery passed the built-in image, from .*vmlinuz, for x86_64")
	p.noAgent = condition.New(condition.NoAgent, "no agent", "build it")
	p.has("discovery failed .*no agent build it")
}

func TestExpiredIgnition(t *testing.T) {
	p := newPatient(t)
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(nil, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	p.Write("cluster/bootstrap.ign", `{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/opt/a.crt","contents":{"source":"data:;base64,`+
		base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))+`"}}]}}`)
	p.has("ignition passed good until", "clock passed")
	p.ahead = -time.Hour
	p.has("clock warning .*still to come")
	p.ahead = 13 * time.Hour
	p.has("ignition warning .*expire at")
	p.ahead = 25 * time.Hour
	p.has("ignition warning .*expired at")
	p.Write("profiles/02-00-00-00-00-01.yaml", "role: bootstrap\n")
	p.has("ignition failed .*expired at .*cluster reset")
}

func TestADueRestartIsAWarning(t *testing.T) {
	p := newPatient(t)
	p.Start()
	p.Write("bootd.yaml", settings+"discovery: {image: kickstart}\nhttp: {port: 8090}\n")
	p.Eventually("bootd has read the edit", func() bool {
		status, _ := p.Admin.Status(t.Context())
		return len(status.RestartDue) > 0
	})
	p.has("settings warning .*a restart is due: the edit to `http.port`")
}

func TestAnOpenSiteWithSecretsGetsAWarning(t *testing.T) {
	p := newPatient(t)
	chmod := func(mode os.FileMode) {
		if err := os.Chmod(p.Dir, mode); err != nil {
			t.Fatal(err)
		}
	}
	p.remove("cluster")
	chmod(0o755)
	p.has("files passed")
	p.Write("profiles/groups/all.yaml", "bmc: {password_file: bmc}\n")
	p.Write("bmc", "password")
	p.Write("cluster/auth/kubeadmin-password", "password")
	p.has("files warning .*secrets in bmc, cluster .*chmod o-rwx")
	chmod(0o750)
	p.has("files passed")
}
