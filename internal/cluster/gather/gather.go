// Package gather collects a cluster's logs over SSH into one archive.
package gather

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/power"
)

// Host is a machine of the cluster. Only bootstrap and the control plane are visited.
type Host struct {
	// Name is unique.
	Name    string
	Role    boot.Role
	State   boot.State
	Address netip.AddrPort
	HostKey *power.Pin
}

// pinned reports whether each login there has been checked against a host key.
func (h Host) pinned() bool { return h.HostKey.Known() != "" }

var errNotPinned = errors.New("bootd knows no SSH host key for it, and could not learn one now")

// installed is false for a live system, whose journal has its install URL.
// The installer's script would compress that where it cannot be taken out.
func (h Host) installed() bool { return h.State.Installed() }

// Deadlines bound the steps.
type Deadlines struct {
	// Login is for one host, Commands for all of bootd's own commands on one.
	Login, Commands time.Duration
	// Script is for the installer's script, and Fetch for its bundle.
	Script, Fetch time.Duration
}

// Usual deadlines leave the script time for a slow API and three journals.
var Usual = Deadlines{Login: 15 * time.Second, Commands: 2 * time.Minute, Script: 10 * time.Minute, Fetch: 3 * time.Minute}

// Request says what to gather.
type Request struct {
	Time  time.Time
	Hosts []Host
	Keys  []ssh.Signer
	// Files are bootd's own records, by name.
	Files map[string][]byte
	// Missing is what the caller already failed to get.
	Missing   []Missing
	Deadlines Deadlines
}

// Missing is something that a bundle lacks, in whole or in part. Both fields may
// hold a machine's text.
type Missing struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

type manifest struct {
	Version int       `json:"schema_version"`
	Time    time.Time `json:"time"`
	Reached []reached `json:"reached"`
	Missing []Missing `json:"missing"`
}

type reached struct {
	Host    string     `json:"host"`
	Address netip.Addr `json:"address"`
	// Via names the bastion, if there was one.
	Via string `json:"via,omitempty"`
	Key string `json:"key"`
	// HostKey is empty if there was none to check.
	HostKey string `json:"host_key,omitempty"`
}

// A run is one gathering.
type run struct {
	Request
	id      string
	archive *archive

	mu       sync.Mutex
	manifest manifest
}

// Write makes a bundle in dir, and gives its path and what it lacks. It fails
// only if the file cannot be written: once ctx ends, it writes what it has.
func Write(ctx context.Context, dir string, req Request) (path string, missing []Missing, err error) {
	r := &run{Request: req, id: req.Time.Format("20060102150405")}
	r.manifest = manifest{Version: 1, Time: req.Time, Reached: []reached{}, Missing: append([]Missing{}, req.Missing...)}
	path = filepath.Join(dir, "log-bundle-"+r.id+".tar.gz")
	err = os.MkdirAll(dir, 0o700)
	if err == nil {
		err = atomicfile.Create(path, 0o600, func(w io.Writer) error { return r.fill(ctx, w) })
	}
	if err != nil {
		return "", nil, fmt.Errorf("write the log bundle: %w: check that you may write to %s and that its disk has room", err, dir)
	}
	return path, r.manifest.Missing, nil
}

func (r *run) fill(ctx context.Context, w io.Writer) error {
	r.archive = newArchive(w, r.Time)
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		r.add(name, r.Files[name])
	}
	r.collect(ctx)
	slices.SortStableFunc(r.manifest.Reached, func(a, b reached) int { return strings.Compare(a.Host, b.Host) })
	slices.SortStableFunc(r.manifest.Missing, func(a, b Missing) int { return strings.Compare(a.What, b.What) })
	r.add("manifest.json", jsonFile(r.manifest))
	return r.archive.close()
}

func (r *run) collect(ctx context.Context) {
	// The bastion is known first, so that one that hangs is waited for once.
	bastion := r.findBootstrap(ctx)
	var visits sync.WaitGroup
	if bastion != nil {
		visits.Go(func() { r.visit(ctx, bastion.Host, nil) })
	}
	// What answers behind an unchecked bastion must not be learned as a host's key.
	via := bastion
	if bastion != nil && !bastion.pinned() {
		via = nil
	}
	logins := make([]*login, len(r.Hosts))
	for i, h := range r.Hosts {
		if h.Role == boot.RoleControlPlane {
			visits.Go(func() { logins[i] = r.visit(ctx, h, via) })
		}
	}
	visits.Wait()
	if bastion == nil {
		r.miss(scriptOutput, errors.New("no bootstrap host was reached"))
		return
	}
	// The script takes hosts in turn and waits for ever on one that hangs.
	var masters []login
	for i, h := range r.Hosts {
		switch l := logins[i]; {
		case h.Role != boot.RoleControlPlane:
		case l == nil || l.via == nil:
			r.miss(scriptOutput+" of "+h.Name, errors.New("it did not answer through bootstrap"))
		case !h.installed():
			r.miss(scriptOutput+" of "+h.Name, fmt.Errorf("it is %s, and not yet installed", h.State))
		case !h.pinned():
			r.miss(scriptOutput+" of "+h.Name, errNotPinned)
		default:
			masters = append(masters, *l)
		}
	}
	r.gatherBootstrap(ctx, *bastion, masters)
}

func (r *run) findBootstrap(ctx context.Context) *login {
	for _, h := range r.Hosts {
		if h.Role != boot.RoleBootstrap {
			continue
		}
		c, err := r.connect(ctx, h, nil, r.Keys)
		if err == nil {
			c.hangUp()
			return &c.login
		}
		r.miss(h.Name, fmt.Errorf("%w; the host is %s", err, h.State))
	}
	return nil
}

// add puts a file in bootd's own folder.
func (r *run) add(name string, data []byte) {
	r.archive.add("bootd-"+r.id, name, hideInstallURLs(data))
}

func (r *run) miss(what string, why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.manifest.Missing = append(r.manifest.Missing, Missing{brief(what), brief(why.Error())})
}

func brief(text string) string {
	const most = 500
	text = strings.Join(strings.Fields(string(hideInstallURLs([]byte(text)))), " ")
	return strings.ToValidUTF8(text[:min(len(text), most)], "")
}

// within gives a context whose cause says how long it lasted.
func within(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, fmt.Errorf("no answer within %s", d))
}
