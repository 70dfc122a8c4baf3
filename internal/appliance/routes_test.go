package appliance_test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pin/tftp/v3"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/inventory"
)

func TestRoutes(t *testing.T) {
	s, m := start(t)
	must(t, os.Symlink("../cluster/worker.ign", filepath.Join(s.Dir, "assets", "link")))
	for route, want := range map[string]struct {
		status int
		body   string
	}{
		"/healthz":                           {200, "ok"},
		"/boot.ipxe":                         {200, s.URL + "/hosts/${netX/mac:hexhyp}/boot.ipxe"},
		"/hosts/52:54:00:AA:BB:09/boot.ipxe": {200, "BOOTIF=01-52-54-00-aa-bb-09"},
		"/hosts/52%3A54%3A00%3Aaa%3Abb%3A09/boot.ipxe": {200, "inst.ks=" + s.URL + "/discovery.ks"},
		"/hosts/525400aabb09/boot.ipxe?arch=i386":      {200, "initrd --name main " + s.URL},
		"/hosts/525400aabb09/boot.ipxe?arch=arm64":     {503, "no CentOS Stream image for aarch64"},
		"/hosts/525400aabb09/boot.ipxe?arch=mips":      {400, "unknown architecture"},
		"/hosts/ff-ff-ff-ff-ff-ff/boot.ipxe":           {400, "not the MAC"},
		"/hosts/x/boot.ipxe":                           {400, "not a MAC"},
		"/discovery.ks":                                {200, "%pre"},
		"/agent/arm64":                                 {200, "agent for arm64"},
		"/agent/mips":                                  {404, ""},
		"/ipxe//ipxe.efi":                              {200, "MZ"},
		"/ipxe/other.efi":                              {404, ""},
		"/assets":                                      {404, ""},
		"/assets/scos/":                                {404, ""},
		"/assets/link":                                 {404, ""},
		"/assets/../cluster/worker.ign":                {404, ""},
		"/assets/%2e%2e/cluster/worker.ign":            {404, ""},
		"/api/v1/hosts":                                {404, ""},
	} {
		if status, body := m.Get(s.URL + route); status != want.status || !strings.Contains(body, want.body) {
			t.Errorf("%s: %d %.200q, want %d with %q", route, status, body, want.status, want.body)
		}
	}
}

func TestFilesAnswerHeadAndRange(t *testing.T) {
	s, _ := start(t)
	s.Write("assets/image.efi", "0123456789")
	for method, want := range map[string]struct {
		status int
		length int64
	}{http.MethodHead: {200, 10}, http.MethodGet: {206, 4}} {
		req, err := http.NewRequest(method, s.URL+"/assets/image.efi", nil)
		must(t, err)
		if req.Close = true; method == http.MethodGet {
			req.Header.Set("Range", "bytes=6-")
		}
		resp, err := new(http.Transport).RoundTrip(req)
		must(t, err)
		resp.Body.Close()
		if resp.StatusCode != want.status || resp.ContentLength != want.length || resp.Header.Get("Content-Type") != "application/efi" {
			t.Errorf("%s: %s, %v", method, resp.Status, resp.Header)
		}
	}
}

func TestTFTPAndHTTPGiveTheSameLoader(t *testing.T) {
	s, m := start(t)
	client, err := tftp.NewClient(s.TFTP.String())
	must(t, err)
	transfer, err := client.Receive("undionly.kpxe", "octet")
	must(t, err)
	var got bytes.Buffer
	_, err = transfer.WriteTo(&got)
	must(t, err)
	if got.String() != get(t, m, s.URL+"/ipxe/undionly.kpxe", http.StatusOK) {
		t.Error("they differ")
	}
}

func TestAMalformedInventoryGetsNoGoAhead(t *testing.T) {
	s, m := start(t)
	m.Drop(worker, boot.StatePending)
	url := m.BootInstaller()
	s.Settle()
	for body, want := range map[string]int{
		`garbage`:              400,
		`{"schema_version":1}`: 400,
		`{"boot_id":"b"}`:      400,
		strings.Repeat(" ", inventory.MaxBytes+1):                                         400,
		`{"schema_version":1,"boot_id":"b","disks":[{"name":"../x","contents":"empty"}]}`: 400,
		`{"schema_version":1,"boot_id":"b","disks":[{"name":"vda"}]}`:                     409,
		`{"schema_version":2,"boot_id":"b","disks":[{"name":"vda","contents":"new"}]}`:    409,
		`{"schema_version":1,"boot_id":"b"}`:                                              409,
	} {
		if status, answer := m.Do(http.MethodPost, url+"/guard", []byte(body)); status != want || !strings.Contains(answer, `"reason"`) {
			t.Errorf("%.80q: %d %s, want %d", body, status, answer, want)
		}
	}
}

func TestOneServePerDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	lock, err := appliance.Lock(dir)
	must(t, err)
	if _, err := appliance.Lock(dir); err == nil || !strings.Contains(err.Error(), "already running") {
		t.Errorf("a second lock gave %v", err)
	}
	must(t, lock.Close())
}

func TestAnInterfaceIsNeverGuessed(t *testing.T) {
	for name, want := range map[string]string{"": "never guesses", "nope0": `no interface "nope0"`} {
		_, err := probe.FindLink(name)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "lo (127.0.0.1/8)") {
			t.Errorf("%q: %v", name, err)
		}
	}
}
