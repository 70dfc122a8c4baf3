//go:build real

package okd_test

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestControlPlaneHostNeverComes(t *testing.T) {
	r := newRig(t)
	machines := r.founders()
	r.run("cluster prepare --no-images")
	for _, m := range machines[:3] {
		m.PowerOn()
	}
	r.await("joined", machines[1:3]...)

	r.step("waiting in vain")
	out := r.fail("cluster wait bootstrap-complete --timeout 2s")
	matches(r, "the timeout", out, `not complete after 2s.*cp2 is pending \(not seen yet\)`)
	equal(r, "bootstrap_complete", r.status().BootstrapComplete, false)

	dir := filepath.Join(r.rack.Bootd.Dir, "cluster")
	info, err := os.Stat(filepath.Join(dir, "hosts.json"))
	r.must(err)
	equal(r, "the mode of hosts.json", info.Mode(), 0o600)
	data, err := os.ReadFile(filepath.Join(dir, "hosts.json"))
	r.must(err)
	var hosts []struct{ Hostname, State string }
	r.must(json.Unmarshal(data, &hosts))
	equal(r, "hosts.json", fmt.Sprint(hosts), "[{bootstrap installed} {cp0 joined} {cp1 joined} {cp2 pending}]")

	bundles, err := filepath.Glob(filepath.Join(dir, "log-bundle-*.tar.gz"))
	r.must(err)
	equal(r, "bundles after\n"+out, len(bundles), 1)
	contents := r.unpack(bundles[0])
	for _, line := range []string{
		`bootstrap/journals/bootkube.log: bootstrap: journalctl`,
		`control-plane/198.18.0.11/journals/kubelet.log: cp0: journalctl`,
		`control-plane/198.18.0.12/journals/kubelet.log: cp1: journalctl`,
		`hosts/cp2/show.json: `,
	} {
		matches(r, "the bundle", contents, line)
	}
	matches(r, "what is missing", out, `Missing: .*cp2`)
}

// unpack gives each file's name and first line.
func (r *rig) unpack(path string) string {
	file, err := os.Open(path)
	r.must(err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	r.must(err)
	var listing strings.Builder
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return listing.String()
		}
		r.must(err)
		data, err := io.ReadAll(archive)
		r.must(err)
		first, _, _ := strings.Cut(string(data), "\n")
		fmt.Fprintf(&listing, "%s: %s\n", header.Name, first)
	}
}
