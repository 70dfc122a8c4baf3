package okd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/image"
	"github.com/bootd/bootd/lab/installer"
)

// Settings is what a rack's bootd.yaml says of its network and its cluster.
const Settings = `network: {gateway: 198.18.0.254}
dhcp: {mode: server, range: 198.18.0.100-198.18.0.199}
cluster:
  name: okd
  base_domain: example.com
`

// A Rack is a bare network, with bootd's box and a cluster's machines on it.
type Rack struct {
	*Cluster
	Lab     *lab.Lab
	Network *lab.Network
	Bootd   *lab.Bootd

	box *lab.Host
	// added counts the other clusters.
	added byte
}

// NewRack gives a site that has its boot images, and no cluster directory or
// profile. bootd is not started.
func NewRack(ctx context.Context, l *lab.Lab, images image.Set) (r *Rack, err error) {
	r = &Rack{Lab: l}
	if r.Network, err = l.Network(); err != nil {
		return nil, err
	}
	if r.box, err = l.Host(r.Network, netip.MustParsePrefix("198.18.0.1/24")); err != nil {
		return nil, err
	}
	if r.Cluster, err = newCluster(ctx, l, r.Network); err != nil {
		return nil, err
	}
	if err := r.makeSite(images); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Rack) makeSite(images image.Set) error {
	files, err := os.ReadDir(images.SCOS)
	if err != nil {
		return err
	}
	build, _, _ := strings.Cut(strings.TrimPrefix(files[0].Name(), "scos-"), "-live-")
	tool, err := installer.Build(r.dir, fmt.Appendf(nil, `{"architectures":{"x86_64":{"artifacts":{"metal":{"release":%q}}}}}`, build))
	if err != nil {
		return err
	}
	if r.Bootd, err = r.box.Bootd(fmt.Sprintf("%s  installer: %q", Settings, tool)); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(r.Bootd.Dir, "cluster")); err != nil {
		return err
	}
	_, err = r.Run("assets", "import", "scos", images.SCOS)
	return err
}

// command hides the user's own SSH keys, which gathering would offer.
func (r *Rack) command(args []string) []string {
	return append([]string{"env", "--unset", "SSH_AUTH_SOCK", "HOME=" + r.dir}, r.Bootd.Command(args...)...)
}

// Run runs a bootd command, and gives all of its output.
func (r *Rack) Run(args ...string) (string, error) { return r.box.Run(r.ctx, r.command(args)...) }

// Start runs a bootd command in the background.
func (r *Rack) Start(args ...string) (*lab.Program, error) { return r.box.Start(r.command(args)...) }

// Assign writes a machine's profile.
func (r *Rack) Assign(m *Machine, profile string) error {
	return r.Bootd.Write("profiles/"+strings.ReplaceAll(m.MAC.String(), ":", "-")+".yaml", profile)
}

// Status is the answer of bootd cluster status --json.
type Status struct {
	Phase, Step, Detail string
	BootstrapComplete   bool                            `json:"bootstrap_complete"`
	InstallComplete     bool                            `json:"install_complete"`
	PendingCSRs         []struct{ Name, Reason string } `json:"pending_csrs"`
}

// Status runs bootd cluster status.
func (r *Rack) Status() (status Status, err error) {
	out, err := r.Bootd.Run(r.ctx, "cluster", "status", "--json")
	if err == nil {
		err = json.Unmarshal([]byte(out), &status)
	}
	return status, err
}
