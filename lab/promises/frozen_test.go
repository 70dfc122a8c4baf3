package promises

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/backup"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/inventory"
)

// A frozen directory holds these three.
const (
	siteDir    = "site"
	backupFile = "backup.tar.gz"
	recordFile = "expected.json"
)

var keep = flag.Bool("freeze", false, "keep the site that TestFreeze writes, as testdata/format-N")

// record is what held when a site was frozen.
type record struct {
	Time     time.Time           `json:"time"`
	Machines map[string]*machine `json:"machines"`
	Facts    object              `json:"facts"`
}

func formatDir(version int) string {
	return filepath.Join("testdata", fmt.Sprint("format-", version))
}

// TestFreeze always runs, so that it still works when the next format needs it.
func TestFreeze(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "today")
	if *keep {
		dir = formatDir(store.FormatVersion)
	}
	freeze(t, dir)
	frozen(dir).opensWhole(t)
}

func TestFrozenSitesOpenWhole(t *testing.T) {
	for version := 1; version <= store.FormatVersion; version++ {
		t.Run(fmt.Sprint("format ", version), frozen(formatDir(version)).opensWhole)
	}
}

// frozen is a directory that freeze wrote.
type frozen string

func (f frozen) opensWhole(t *testing.T) {
	for name, test := range map[string]func(*server, record){
		"upgraded": func(s *server, r record) {
			f.copy(s)
			f.check(s, r.withOrderWaiting())
			s.waitsToBeConfirmed(r.Machines["ordered"])
			if _, err := os.Stat(filepath.Join(s.dir, "state", "orders")); !errors.Is(err, fs.ErrNotExist) {
				s.Errorf("the old markers are still there: %v", err)
			}
		},
		"restored": func(s *server, r record) {
			archive := strings.NewReader(readFile(s.T, string(f), backupFile))
			_, err := backup.Target{Dir: s.dir}.Restore(s.Context(), archive, s.now())
			s.must(err)
			f.check(s, r.withOrderWaiting())
			s.waitsToBeConfirmed(r.Machines["ordered"])
		},
		"without its database": func(s *server, r record) {
			f.copy(s)
			s.must(os.Remove(filepath.Join(s.dir, "state", store.DatabaseFile)))
			s.start()
			for _, part := range []string{"bootstrap", "installed", "adopted", "ordered"} {
				m := r.Machines[part]
				was, is := r.Facts["host "+m.MAC.String()].(object), decode[object](s.T, s.ask("/api/v1/hosts/"+m.MAC.String()))
				for _, key := range []string{"hostname", "ip", "role", "install"} {
					for _, fault := range lost(part+" "+key, was[key], is[key]) {
						s.Error(fault)
					}
				}
				s.staysInstalled(m)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := f.record(t)
			test(newServer(t, t.TempDir(), r.Time), r)
		})
	}
}

func (f frozen) record(t *testing.T) record {
	return decode[record](t, readFile(t, string(f), recordFile))
}

func (f frozen) site() fs.FS    { return os.DirFS(filepath.Join(string(f), siteDir)) }
func (f frozen) copy(s *server) { s.must(os.CopyFS(s.dir, f.site())) }

// withOrderWaiting is the record as it should be without the order's marker,
// which no frozen site can hold.
func (r record) withOrderWaiting() record {
	mac := r.Machines["ordered"].MAC
	r.Facts["stored host "+mac.Dashes()].(object)["order"].(object)["unconfirmed"] = true
	shown := r.Facts["host "+mac.String()].(object)
	shown["state"] = string(boot.StateInstalled)
	delete(shown, "ordered")
	// The right of a bootstrap install to its one order has a marker too.
	for name, fact := range r.Facts {
		if strings.HasPrefix(name, "stored host ") {
			delete(fact.(object), "reusable")
		}
	}
	return r
}

// waitsToBeConfirmed finds that a host's order allows nothing, and then confirms
// it and installs the host.
func (s *server) waitsToBeConfirmed(m *machine) {
	s.Helper()
	if script := s.boot(m); script != boot.DiskScript {
		s.Errorf("%s is not left to its disk:\n%s", m.MAC, script)
	}
	s.is(m, boot.StateInstalled)
	// The frozen site has no cluster to drain the node in.
	_, err := client.Client{Dir: s.dir}.Order(s.Context(), m.MAC.String(), admin.Agreement{Force: true})
	s.must(err)
	s.bootInstaller(m)
	s.write(m)
}

func (f frozen) check(s *server, r record) {
	for _, fault := range lost("", r.Facts, s.observe()) {
		s.Error(fault)
	}
	f.checkFiles(s, r.Machines["new"])
	for _, part := range []string{"bootstrap", "installed", "adopted"} {
		s.staysInstalled(r.Machines[part])
	}

	writing := r.Machines["installing"]
	if config := s.send(writing, http.StatusOK, http.MethodGet, writing.Install+"/config.ign", ""); config != writing.Config {
		s.Errorf("the config that a go-ahead froze was\n%s\nand is\n%s", writing.Config, config)
	}
	s.report(writing, inventory.Result{OK: true})
	s.is(writing, boot.StateInstalled)

	booted := r.Machines["pending"]
	s.send(booted, http.StatusOK, http.MethodGet, booted.Install+"/live.ign", "")
	s.write(booted)

	// Format 1 had no erase.
	if erasing := r.Machines["erasing"]; erasing != nil {
		s.finishErase(erasing)
	}

	s.guard(r.Machines["failed"], http.StatusConflict)
	s.discover(r.Machines["forgotten"])
	s.staysInstalled(r.Machines["forgotten"])
}

// checkFiles finds the keys and all that is the operator's untouched, and the images served.
func (f frozen) checkFiles(s *server, client *machine) {
	s.must(fs.WalkDir(f.site(), ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		if err != nil || entry.IsDir() || top == "discovered" || top == "state" && filepath.Ext(name) != ".key" {
			return err
		}
		was := readFile(s.T, string(f), siteDir, name)
		if readFile(s.T, s.dir, name) != was {
			s.Errorf("%s has changed", name)
		}
		if top == "assets" && entry.Name() != "set.json" && s.send(client, http.StatusOK, http.MethodGet, "/"+name, "") != was {
			s.Errorf("/%s is served with other contents", name)
		}
		return nil
	}))
}

// staysInstalled also tries the machine's old URL, with disks that look empty.
func (s *server) staysInstalled(m *machine) {
	s.Helper()
	if script := s.boot(m); script != boot.DiskScript {
		s.Errorf("%s is not left to its disk:\n%s", m.MAC, script)
	}
	if m.Install != "" {
		m.Hardware.Disks[0].Contents, m.Hardware.Disks[0].Stamp = inventory.Empty, nil
		if status, text := s.request(m.Address, http.MethodPost, s.bootPort+m.Install+"/guard", encode(s.T, m.Hardware)); status != http.StatusConflict {
			s.Errorf("the guard of %s gets %d: %s", m.MAC, status, text)
		}
	}
	s.is(m, boot.StateInstalled)
}
