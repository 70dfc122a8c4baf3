package gather

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/cluster"
)

// SSHPort is the port on which nodes take logins.
const SSHPort = 22

// NewRequest asks the bootd that serves a site for its hosts and its records, and
// loads the site's own key and those in sources. An SSH agent's keys work until ctx ends.
func NewRequest(ctx context.Context, dir string, sources KeySources) (Request, error) {
	sources.Own = filepath.Join(dir, "state", "ssh.key")
	keys, unusable, err := sources.Load(ctx)
	if err != nil {
		return Request{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	api := client.Client{Dir: dir}
	hosts, err := api.Hosts(ctx)
	if err != nil {
		return Request{}, err
	}
	req := Request{Time: time.Now(), Keys: keys, Files: map[string][]byte{}, Missing: unusable, Deadlines: Usual}
	req.addRecord("hosts.json", hosts, nil)
	status, err := api.Cluster(ctx)
	req.addRecord("cluster-status.json", status, err)
	taken := map[string]bool{}
	for _, h := range hosts {
		name := cmp.Or(h.Hostname, h.MAC.Dashes())
		if taken[name] {
			name += "_" + h.MAC.Dashes()
		}
		taken[name] = true
		detail, err := api.Host(ctx, h.MAC.String())
		req.addRecord("hosts/"+name+"/show.json", detail, err)
		req.Hosts = append(req.Hosts, Host{Name: name, Role: h.Role, State: h.State, Address: netip.AddrPortFrom(h.IP, SSHPort)})
	}
	return req, nil
}

// addRecord adds an answer of the API, or notes why there is none.
func (r *Request) addRecord(name string, record any, err error) {
	if err != nil {
		r.Missing = append(r.Missing, Missing{What: name, Why: err.Error()})
		return
	}
	r.Files[name] = jsonFile(record)
}

// SaveHosts writes a site's cluster/hosts.json.
func SaveHosts(dir string, hosts []cluster.Member) error {
	if err := os.MkdirAll(filepath.Join(dir, "cluster"), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, "cluster", "hosts.json"), jsonFile(hosts), 0o600)
}

func jsonFile(record any) []byte {
	text, _ := json.MarshalIndent(record, "", "  ") // records are plain data
	return append(text, '\n')
}
