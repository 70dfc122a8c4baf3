package export

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"

	"github.com/bootd/bootd/internal/account"
)

// plainWord is what keepalived takes as it is, inside a quoted command too.
var plainWord = regexp.MustCompile(`^[\w./+:@-]+$`)

// Box is how keepalived reaches this bootd.
type Box struct {
	// Program and Dir are absolute paths, and User owns Dir.
	Program, Dir, User string
}

// thisBox leaves empty what it cannot tell, which only the export for keepalived refuses.
func thisBox(dir string) Box {
	program, _ := os.Executable()
	dir, _ = filepath.Abs(dir)
	owner, _ := account.OwnerOf(dir)
	return Box{program, dir, owner.Name}
}

// keepalived writes the config of this box. All boxes have the same priority, so the
// address stays where it is when one comes back.
func (e *exporter) keepalived() error {
	cfg := e.Config
	if !cfg.Failover.On() {
		return errors.New("bootd.yaml has no `failover.address`: set it to the address that is to move between the boxes, and restart bootd")
	}
	for _, word := range []string{e.Box.Program, e.Box.Dir, e.Box.User, cfg.Interface} {
		if !plainWord.MatchString(word) {
			return fmt.Errorf("keepalived's config cannot hold %q: use a name with only letters, digits and . _ - /", word)
		}
	}
	t := &text{}
	t.line(keepalivedConfig, e.Box.User, fmt.Sprintf("%s --dir %s failover check", e.Box.Program, e.Box.Dir), cfg.Interface, routerID(cfg.Address))
	t.line("  virtual_ipaddress {\n    %s/32\n  }", cfg.Failover.Address)
	// Boxes that advertise different lists would both take the addresses.
	if more := cfg.Failover.MoreAddresses; len(more) > 0 {
		t.line("  virtual_ipaddress_excluded {")
		for _, address := range more {
			t.line("    %s/32", address)
		}
		t.line("  }")
	}
	t.line("}")
	e.file("keepalived.conf", t)
	return nil
}

// routerID is the address's last byte. OKD's own keepalived derives its IDs from a
// cluster's name, so docs/failover.md says what to do if two meet.
func routerID(address netip.Addr) byte { return max(address.As4()[3], 1) }

const keepalivedConfig = `# Written by ` + "`bootd export keepalived`" + `. Export again when the failover section changes.
global_defs {
  enable_script_security
  script_user %[1]s
  # Tell the switches and the machines again, in case the first announcement was lost.
  vrrp_garp_master_refresh 10
  # If both boxes held the address, this has the one that keeps it announce that at once.
  vrrp_higher_prio_send_advert true
}

# A box without bootd gives the address up even if it is the last. A slow one does not.
vrrp_script bootd_runs {
  script "%[2]s --running"
  interval 1
  fall 5
  init_fail
}

# A box whose bootd hangs or has no etcd gives way to a fit one. If none is, the address stays.
vrrp_script bootd_fit {
  script "%[2]s"
  interval 1
  weight -50
  init_fail
}

vrrp_instance bootd {
  version 3
  state BACKUP
  interface %[3]s
  virtual_router_id %[4]d
  priority 100
  advert_int 0.5
  track_script {
    bootd_runs
    bootd_fit
  }`
