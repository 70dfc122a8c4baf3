package okd

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/bootd/bootd/inventory"
)

// discovery does what the agent does, until bootd asks for a reboot.
func (b *boot) discovery(args kargs) error {
	if err := b.dhcp(); err != nil {
		return err
	}
	b.runs.Store(Discovery)
	b.note("in discovery at %s", b.lease.address)
	err := b.serve(b.ctx, inventory.AgentPort, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/inventory" {
			http.NotFound(w, r)
			return
		}
		_ = json.NewEncoder(w).Encode(b.inventory())
	})
	if err != nil {
		return err
	}
	url := args.get("bootd.url") + "/hosts/" + strings.TrimPrefix(args.get("BOOTIF"), "01-") + "/announce"
	for {
		var standing inventory.Standing
		if err := b.retry(func() error {
			answer, err := post(b, url, inventory.Announcement{BootID: b.id})
			if err != nil {
				return err
			}
			return json.Unmarshal(answer, &standing)
		}); err != nil {
			return err
		}
		if standing.Reboot || !sleep(b.ctx, time.Second) {
			return errReboot
		}
	}
}

// live does what SCOS live, the guard and coreos-installer do.
func (b *boot) live(args kargs) error {
	if err := b.connect(args); err != nil {
		return err
	}
	if err := b.retry(func() error { return b.download(args.get("coreos.live.rootfs_url"), io.Discard) }); err != nil {
		return err
	}
	config, err := b.fetch(args.get("ignition.config.url"), nil)
	if err != nil {
		return err
	}
	live, err := b.ignite(config)
	if err != nil {
		return err
	}
	url := strings.TrimSpace(string(live.files["/etc/bootd/install-url"]))
	configURL := args.get("coreos.inst.ignition_url")
	var master []byte
	if strings.Contains(configURL, inventory.UnsealAddress) {
		configURL = url + "/config.ign"
		if master, err = b.bootstrapInPlace(url); err != nil {
			return err
		}
	}
	goAhead, err := b.guard(url)
	if err != nil {
		return err
	}

	if err := b.checkWipe(goAhead.Stamp); err != nil {
		return err
	}
	result := inventory.Result{OK: true, BootID: b.id}
	b.stamp, b.system = nil, nil
	if err := os.RemoveAll(b.disk()); err != nil {
		return fault{err}
	}
	var own bytes.Buffer
	if err := b.download(configURL, &own); err != nil {
		result.OK, result.Error = false, err.Error()
	} else {
		b.stamp, b.ignition = &goAhead.Stamp, own.Bytes()
		b.firstBoot = args
		if master != nil {
			if b.ignition, err = intoMaster(master, b.ignition); err != nil {
				return err
			}
		}
		b.writes.Add(1)
		b.note("wrote the disk as %s", goAhead.Stamp.Role)
	}
	if err := b.retry(func() error {
		_, err := post(b, url+"/result", result)
		return err
	}); err != nil {
		return err
	}
	return errReboot
}

func (b *boot) guard(url string) (goAhead inventory.GoAhead, err error) {
	var refusal error
	err = b.retry(func() error {
		answer, err := post(b, url+"/guard", b.inventory())
		if status, _ := errors.AsType[statusError](err); status.code == http.StatusConflict {
			refusal = err
			return nil
		}
		if err != nil {
			return err
		}
		if err := json.Unmarshal(answer, &goAhead); err != nil || goAhead.Disk != b.inventory().Disks[0].Path() {
			return faultf("the go-ahead does not name the disk: %s", answer)
		}
		return nil
	})
	return goAhead, errors.Join(err, refusal)
}
