//go:build real

package packages

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/lab/bmc"
)

const unitPath = "usr/lib/systemd/system/bootd.service"

// listed reads lines of a mode, an owner and a path, and leaves out directories.
func listed(listing string) map[string]string {
	files := map[string]string{}
	for line := range strings.Lines(listing) {
		if f := strings.Fields(line); line[0] != 'd' {
			files[strings.TrimPrefix(f[len(f)-1], ".")] = f[0] + " " + f[1]
		}
	}
	return files
}

func TestContents(t *testing.T) {
	t.Parallel()
	const plain, program = "-rw-r--r-- root/root", "-rwxr-xr-x root/root"
	deb, rpm, archive := built(t, "bootd_*_amd64.deb"), built(t, "bootd-*.x86_64.rpm"), built(t, "bootd-*-linux-amd64.tar.gz")
	contains(t, sh(t, `cd "$1" && sha256sum --check --strict SHA256SUMS`, dist),
		filepath.Base(deb)+": OK", filepath.Base(rpm)+": OK", filepath.Base(archive)+": OK")
	contains(t, sh(t, `rpm --checksig "$1"`, rpm), "digests OK")

	for _, p := range []struct {
		listing string
		want    map[string]string
	}{
		{sh(t, `dpkg-deb --contents "$1"`, deb), map[string]string{
			"/usr/share/zsh/vendor-completions/_bootd": plain,
			"/usr/share/doc/bootd/copyright":           plain,
			"/etc/kernel/postinst.d/bootd":             program,
		}},
		{sh(t, `rpm -qp --qf '[%{FILEMODES:perms} %{FILEUSERNAME}/%{FILEGROUPNAME} %{FILENAMES}\n]' "$1"`, rpm), map[string]string{
			"/usr/share/zsh/site-functions/_bootd":     plain,
			"/usr/share/licenses/bootd/LICENSE":        plain,
			"/usr/share/licenses/bootd/NOTICE.ipxe":    plain,
			"/usr/share/licenses/bootd/NOTICE.modules": plain,
		}},
	} {
		maps.Copy(p.want, map[string]string{
			"/usr/bin/bootd":                                  program,
			"/" + unitPath:                                    plain,
			"/usr/lib/sysusers.d/bootd.conf":                  plain,
			"/usr/share/man/man1/bootd.1.gz":                  plain,
			"/usr/share/bootd/schemas/settings.json":          plain,
			"/usr/share/bootd/schemas/profile.json":           plain,
			"/usr/share/bootd/schemas/group.json":             plain,
			"/usr/share/bash-completion/completions/bootd":    plain,
			"/usr/share/fish/vendor_completions.d/bootd.fish": plain,
		})
		for page := range strings.FieldsSeq(sh(t, `tar -tzf "$1" --wildcards '*/man1/bootd-*'`, archive)) {
			p.want["/usr/share/man/man1/"+filepath.Base(page)] = plain
		}
		if !maps.Equal(listed(p.listing), p.want) || strings.Contains(p.listing, "/var") {
			t.Errorf("got\n%s\nwant %v, and nothing of the site", p.listing, p.want)
		}
	}

	contains(t, sh(t, `dpkg-deb --field "$1"`, deb), "Package: bootd\n", "Architecture: amd64\n", "linux-image-amd64 |")
	contains(t, sh(t, `rpm -qp --scripts --recommends "$1"`, rpm), "systemd-sysusers bootd.conf", "remove | 0)", "\nkernel")
	sh(t, `tar -xzOf "$1" --wildcards '*/bootd' | cmp - "$3" && rpm2cpio "$2" | cpio --quiet -i --to-stdout '*/bin/bootd' | cmp - "$3"`,
		archive, rpm, filepath.Join(unpacked, "usr/bin/bootd"))

	share := filepath.Join(unpacked, "usr/share")
	contains(t, sh(t, `cat "$1"/doc/bootd/copyright`, share),
		"Apache License", "iPXE in bootd", "GNU GENERAL PUBLIC LICENSE", "===== Go: LICENSE", "===== go.etcd.io/bbolt: LICENSE")
	contains(t, sh(t, `zcat "$1"/man/man1/bootd.1.gz`, share), `.TH "BOOTD" "1"`, "reinstall")
	contains(t, sh(t, `zcat "$1"/man/man1/bootd-cluster-wait-install-complete.1.gz`, share), "--no-gather")
	contains(t, sh(t, `. "$1"/bash-completion/completions/bootd && complete -p bootd`, share), "-F __start_bootd bootd")
	contains(t, sh(t, `cat "$1"/zsh/*/_bootd`, share), "#compdef bootd")
	contains(t, sh(t, `cat "$1"/fish/*/bootd.fish`, share), "complete -c bootd")
}

func TestVersionsSortAsCommitsDo(t *testing.T) {
	t.Parallel()
	previous := "0"
	for _, v := range []struct{ described, time, want string }{
		{"", "0", "0.0.0+19700101000000"},
		{"f00d123", "60", "0.0.0+19700101000100.f00d123"},
		{"1234567-dirty", "120", "0.0.0+19700101000200.1234567+dirty"},
		{"v1.0.0-rc-1", "0", "1.0.0~rc.1"},
		{"v1.0.0-rc-1-2-gf00d123", "0", "1.0.0~rc.1+2.gf00d123"},
		{"v1.0.0", "0", "1.0.0"},
		{"v1.0.0-9-gf00d123", "0", "1.0.0+9.gf00d123"},
		{"v1.0.0-10-g1234567-dirty", "0", "1.0.0+10.g1234567+dirty"},
		{"1.0.1", "0", "1.0.1"},
	} {
		got := sh(t, `"$1"/packaging/version.sh "$2" "$3"`, repository, v.described, v.time)
		if got != v.want {
			t.Errorf("%q gives %q, want %q", v.described, got, v.want)
		}
		sh(t, `dpkg --validate-version "$2" && dpkg --compare-versions "$1" lt "$2" &&
			[ "$(rpm --eval "%{lua: print(rpm.vercmp('$1', '$2'))}")" = -1 ]`, previous, got)
		previous = got
	}
}

// systemd-analyze only parses. It passes over a bad line with a warning, so any output counts.
func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	analyze, err := bmc.Program(ctx, "systemd", "usr/bin/systemd-analyze")
	must(t, err)
	verify := func(edit string) (string, error) {
		return shell(`
			systemd=${1%/usr/bin/*}
			cp -al "$2"/. "$3"
			cp -r "$systemd"/lib/systemd/system "$3"/usr/lib/systemd
			sed -i "$5" "$3/$4"
			LD_LIBRARY_PATH=$(echo "$systemd"/usr/lib/*/systemd) "$1" verify --man=no --root="$3" bootd.service`,
			analyze, unpacked, t.TempDir(), unitPath, edit)
	}
	if out, err := verify(""); err != nil || out != "" {
		t.Errorf("got %v: %s", err, out)
	}
	for edit, complaint := range map[string]string{
		"s,/usr/bin/bootd,/usr/sbin/bootd,": "not executable",
		"s,Type=notify,Type=notified,":      "Failed to parse service type",
	} {
		out, _ := verify(edit)
		contains(t, out, complaint)
	}
}
