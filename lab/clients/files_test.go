//go:build real

package clients

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/loader"
	"github.com/bootd/bootd/lab"
)

var loaders = []string{loader.BIOS, loader.EFIAMD64, loader.EFIARM64}

// fetch runs a command line, to which it adds the file to write, and holds that file to a loader.
func (r *rig) fetch(host *lab.Host, name string, command ...string) {
	r.Helper()
	path := r.file("")
	r.run(host, append(command, path)...)
	got, err := os.ReadFile(path)
	r.must(err)
	if want, ok := loader.File(name); !ok || !bytes.Equal(got, want) {
		r.Fatalf("%s: got %d bytes that are not the %d of %s", command, len(got), len(want), name)
	}
}

func (r *rig) atftp(host *lab.Host, name string, options ...string) {
	r.Helper()
	command := []string{"atftp", server, "--tftp-timeout", "1", "--get", "--remote-file", name}
	for _, option := range options {
		command = append(command, "--option", option)
	}
	r.fetch(host, name, append(command, "--local-file")...)
}

func TestLoadersArriveWhole(t *testing.T) {
	r := newRig(t, serverMode)
	r.serve()
	host := r.host(r.network, "198.18.0.2/24")
	for _, name := range loaders {
		r.atftp(host, name)
		r.atftp(host, name, "blksize 1468", "tsize 0", "windowsize 4")
		for _, base := range []string{"tftp://" + server + "/", "http://" + server + ":8080/ipxe/"} {
			r.fetch(host, name, strings.Fields("curl --disable --silent --show-error --fail --noproxy * "+base+name+" --output")...)
		}
	}
}

func TestTFTPWithLoss(t *testing.T) {
	r := newRig(t, serverMode)
	r.serve()
	host := r.host(r.network, "198.18.0.2/24")
	// The link would otherwise carry a window as one packet, and lose all of it or none.
	r.ip(r.box, "link set eth0 gso_max_segs 1")
	// One packet in 20, the same on every run.
	r.watch(host, `ip protocol udp numgen inc mod 20 == 3 counter drop comment "lost"`)
	r.watch(r.box, `ip saddr 198.18.0.2 ip protocol udp numgen inc mod 20 == 11 counter drop comment "lost"`)
	for _, name := range loaders {
		r.atftp(host, name, "blksize 1468")
		r.atftp(host, name, "blksize 1468", "windowsize 4")
	}
	matches(r, "blocks lost", r.packets(host, "lost"), "^[1-9]")
	matches(r, "acknowledgements lost", r.packets(r.box, "lost"), "^[1-9]")
}

func TestTFTPOverASmallMTU(t *testing.T) {
	for name, c := range map[string]struct{ mtu, settings, fragments string }{
		"on the interface":       {"576", "", "^0$"},
		"further along":          {"1500", "tftp: {max_block_size: 544}\n", "^0$"},
		"further along, not set": {"1500", "", "^[1-9]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, serverMode+c.settings)
			r.ip(r.box, "link set eth0 mtu "+c.mtu)
			// As after path MTU discovery.
			r.ip(r.box, "route add 198.18.0.2 dev eth0 mtu 576")
			r.serve()
			host := r.host(r.network, "198.18.0.2/24")
			r.ip(host, "link set eth0 mtu 576")
			r.watch(host, `ip frag-off & 0x3fff != 0 counter comment "fragments"
ip length 576 counter comment "full"`)
			r.atftp(host, loader.EFIAMD64, "blksize 1468")
			r.atftp(host, loader.EFIAMD64, "blksize 1468", "windowsize 4")
			matches(r, "fragments", r.packets(host, "fragments"), c.fragments)
			if c.fragments == "^0$" {
				matches(r, "packets that fill the MTU", r.packets(host, "full"), "^[1-9]")
			}
		})
	}
}

func TestAReadOnlySiteServes(t *testing.T) {
	r := newRig(t, serverMode)
	r.must(r.bootd.Write("assets/page", "from the site"))
	inside := r.private(`mkdir "$1/state"; mount --bind -o ro "$1" "$1"; mount --bind "$2" "$1/state"`, r.bootd.Dir, r.TempDir())
	r.expect(r.start(r.box, slices.Concat(inside, r.bootd.Command("serve"))...).Log, "gitignore.*read-only file system")
	address, _ := startUdhcpc(r, r.machine(r.network, reservedMAC)).lease()
	equal(r, "the lease", address, reservedIP)
	matches(r, "the asset", r.run(r.box, "curl", "--disable", "--silent", "--noproxy", "*", "http://"+server+":8080/assets/page"), "from the site")
}
