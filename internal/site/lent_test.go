package site

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/config"
)

func TestALentHostIsOfTheControlPlaneButForItsRoleAndStorage(t *testing.T) {
	const butane = "variant: fcos\nversion: 1.5.0\nstorage:\n"
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, groupsDir), 0o755); err != nil {
		t.Fatal(err)
	}
	snap := LoadEdited(dir, &config.Config{DHCP: config.DHCP{Mode: config.ModeServer}}, map[string][]byte{
		"profiles/groups/control-plane.yaml": []byte("hostname: cp-{n}\nip: 198.18.0.11-198.18.0.19\ndisk: {model: BOSS}"),
		"profiles/groups/control-plane.bu":   []byte(butane + "  filesystems: [{device: /dev/sdb, format: xfs, path: /var/lib/etcd}]"),
		"profiles/groups/bootstrap.yaml":     []byte("disk: {model: QEMU}"),
		"profiles/52-54-00-00-00-01.yaml":    []byte("role: bootstrap\nthen: control-plane"),
		"profiles/52-54-00-00-00-01.bu":      []byte(butane + "  files: [{path: /etc/own}]"),
	})
	if len(snap.Problems) > 0 {
		t.Fatal(snap.Problems)
	}
	first, second := snap.Profiles[0], snap.AfterBootstrap().Profiles[0]
	for role, p := range map[boot.Role]*Profile{boot.RoleBootstrap: first, boot.RoleControlPlane: second} {
		text, bootstraps := configs(p), role == boot.RoleBootstrap
		if p.Role != role || p.Hostname != "cp-1" || p.IP.String() != "198.18.0.11" || p.Disk.Model != "BOSS" || !p.Lent() {
			t.Errorf("as %s it is %+v", role, p.Profile)
		}
		if !strings.Contains(text, "/etc/own") || strings.Contains(text, "/var/lib/etcd") == bootstraps ||
			strings.Contains(text, "/opt/openshift/assisted-install-bootstrap") != bootstraps {
			t.Errorf("as %s it gets %s", role, text)
		}
	}
}
