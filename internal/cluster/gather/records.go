package gather

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/power"
)

// SSHPort is the port on which nodes take logins.
const SSHPort = 22

const apiTimeout = time.Minute

// NewRequest asks the bootd that serves a site for its hosts and its records, and
// loads the site's own key and those in sources. An SSH agent's keys work, and host
// keys are reported to bootd, until ctx ends.
func NewRequest(ctx context.Context, api client.Client, sources KeySources) (Request, error) {
	sources.Own = filepath.Join(api.Dir, "state", "ssh.key")
	keys, unusable, err := sources.Load(ctx)
	if err != nil {
		return Request{}, err
	}
	asking, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	hosts, err := api.Hosts(asking)
	if err != nil {
		return Request{}, err
	}
	// Another cluster's hosts are neither visited nor listed.
	hosts = slices.DeleteFunc(hosts, func(h admin.Host) bool { return h.Cluster != "" && h.Cluster != api.ClusterName })
	req := Request{Time: time.Now(), Keys: keys, Files: map[string][]byte{}, Missing: unusable, Deadlines: Usual}
	req.addRecord("hosts.json", hosts, nil)
	status, err := api.Cluster(asking)
	req.addRecord("cluster-status.json", status, err)
	taken := map[string]bool{}
	for _, h := range hosts {
		name := cmp.Or(h.Hostname, h.MAC.Dashes())
		if taken[name] {
			name += "_" + h.MAC.Dashes()
		}
		taken[name] = true
		detail, err := api.Host(asking, h.MAC.String())
		req.addRecord("hosts/"+name+"/show.json", detail, err)
		if err != nil {
			continue // It is not visited, as its pin is not known.
		}
		req.Hosts = append(req.Hosts, Host{
			Name: name, Role: detail.Role, State: detail.State, Address: netip.AddrPortFrom(detail.IP, SSHPort), HostKey: hostKey(ctx, api, detail),
		})
	}
	return req, nil
}

// hostKey gives a pin that holds even if bootd stops during the gathering.
func hostKey(ctx context.Context, api client.Client, d admin.Detail) *power.Pin {
	if d.Install == nil {
		// A live system makes a new key at each boot. It is visited unchecked, and lent nothing.
		return power.NewPin("", func(string) (string, error) { return "", nil })
	}
	return power.NewPin(d.SSHKey, func(shown string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		after, err := api.ReportHostKey(ctx, d.MAC.String(), admin.ShownKey{Address: d.IP, Fingerprint: shown})
		return after.SSHKey, err
	})
}

// addRecord adds an answer of the API, or notes why there is none.
func (r *Request) addRecord(name string, record any, err error) {
	if err != nil {
		r.Missing = append(r.Missing, Missing{What: name, Why: err.Error()})
		return
	}
	r.Files[name] = jsonFile(record)
}

// SaveHosts writes hosts.json in a cluster's directory.
func SaveHosts(dir string, hosts []cluster.Member) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, "hosts.json"), jsonFile(hosts), 0o600)
}

func jsonFile(record any) []byte {
	text, _ := json.MarshalIndent(record, "", "  ") // records are plain data
	return append(text, '\n')
}
