//go:build real

package faults

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/hall"
)

// An installer takes a machine through an install one request at a time. Its disk
// always reads as empty, so that no stamp hides what bootd has forgotten.
type installer struct {
	*hall.Machine
	client http.Client
	// url is that of its latest install, and bootID that of its latest boot.
	url, bootID string
	// broken counts the requests that had no answer.
	broken int
}

func (r *rig) installer(m *hall.Machine) *installer {
	dial := func(_ context.Context, _, address string) (net.Conn, error) {
		return r.hall.Host.DialFrom(m.Address, netip.MustParseAddrPort(address))
	}
	return &installer{Machine: m, client: http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}
}

func scriptURL(m *hall.Machine) string {
	return "http://" + hall.Box.Addr().String() + ":8080" + boot.ScriptPath(m.MAC)
}

var installURL = regexp.MustCompile(`ignition.config.url=(\S+)/live.ign`)

// boot reports whether the machine gets the installer.
func (i *installer) boot(ctx context.Context) (bool, error) {
	i.bootID = rand.Text()
	if _, err := i.Lease(ctx, hall.IPXE); err != nil {
		return false, err
	}
	_, script, err := i.ask(ctx, http.MethodGet, scriptURL(i.Machine), nil)
	match := installURL.FindSubmatch(script)
	if match != nil {
		i.url = string(match[1])
	}
	return match != nil, err
}

func (i *installer) inventory() []byte {
	data, _ := json.Marshal(inventory.Inventory{
		SchemaVersion: inventory.SchemaVersion, BootID: i.bootID, CPU: inventory.CPU{Threads: 8}, MemoryBytes: 32 << 30,
		Interfaces: []inventory.Interface{{Name: "eth0", MAC: i.MAC.String()}},
		Disks:      []inventory.Disk{{Name: "vda", Serial: i.MAC.Dashes(), SizeBytes: 480e9, Contents: inventory.Empty}},
	})
	return data
}

// goAhead boots the installer, and sets Stamp from the guard's answer.
func (i *installer) goAhead(ctx context.Context) error {
	if installs, err := i.boot(ctx); err != nil || !installs {
		return errors.Join(errors.New("it does not get the installer"), err)
	}
	status, body, err := i.ask(ctx, http.MethodPost, i.url+"/guard", i.inventory())
	if err := errors.Join(err, expect(status == http.StatusOK, "the guard got %d: %s", status, body)); err != nil {
		return err
	}
	var answer inventory.GoAhead
	i.Stamp = &answer.Stamp
	return json.Unmarshal(body, &answer)
}

func (i *installer) succeed(ctx context.Context) error {
	result, _ := json.Marshal(inventory.Result{OK: true, BootID: i.bootID})
	status, body, err := i.ask(ctx, http.MethodPost, i.url+"/result", result)
	return errors.Join(err, expect(status == http.StatusOK, "the result got %d: %s", status, body))
}

// isRefused checks that neither a new boot nor the last URL leads to a write.
func (i *installer) isRefused(ctx context.Context) error {
	installs, bootErr := i.boot(ctx)
	status, body, err := i.ask(ctx, http.MethodPost, i.url+"/guard", i.inventory())
	return errors.Join(bootErr, err,
		expect(!installs, "it gets the installer again"),
		expect(status/100 == 4, "the guard got %d: %s", status, body))
}

// ask tries again after a broken connection or a 5xx, as the agent does.
func (i *installer) ask(ctx context.Context, method, url string, body []byte) (status int, answer []byte, err error) {
	err = retry(ctx, func() error {
		if status, answer, err = i.askOnce(ctx, method, url, body); err != nil {
			i.broken++
		}
		return errors.Join(err, expect(status < 500, "status %d: %s", status, answer))
	})
	return status, answer, err
}

func (i *installer) askOnce(ctx context.Context, method, url string, body []byte) (status int, answer []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	resp, err := i.client.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	answer, err = io.ReadAll(resp.Body)
	return resp.StatusCode, answer, err
}
