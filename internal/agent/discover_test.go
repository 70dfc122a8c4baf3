package agent

import (
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"

	"github.com/bootd/bootd/inventory"
)

func TestDiscover(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var r *rig
	scrape := func(wantDisks int) {
		response, err := http.Get("http://" + listener.Addr().String() + "/inventory")
		if err != nil {
			t.Error(err)
			return
		}
		defer response.Body.Close()
		var got inventory.Inventory
		if err := json.NewDecoder(response.Body).Decode(&got); err != nil || len(got.Disks) != wantDisks {
			t.Errorf("got %+v, error %v; want %d disks", got.Disks, err, wantDisks)
		}
	}
	held := reply(200, `{"state":"held","reason":"two\nlines\u001b"}`)
	r = newRig(t, hangUp, reply(404, ""), held, func(w http.ResponseWriter, request *http.Request) {
		scrape(3)
		r.addDisk("vdd")
		scrape(4)
		held(w, request)
	}, reply(200, `{"state":"pending","reboot":true}`))

	address, err := r.announceURL()
	if err != nil {
		t.Fatal(err)
	}
	if err := r.discover(listener, address); err != nil {
		t.Fatal(err)
	}
	got := received[inventory.Announcement](r, "/hosts/52-54-00-aa-bb-01/announce")
	if len(got) != 5 || got[0].BootID != "boot-1" || r.reboots != 1 || r.slept != 8*time.Second || r.changed() != "" {
		t.Errorf("announced %v, slept %s, %d reboots, changed %q", got, r.slept, r.reboots, r.changed())
	}
	r.said("held: two lines \n")
}

func TestDiscoverNamesAMissingKernelArgument(t *testing.T) {
	r := newRig(t)
	for want, cmdline := range map[string]string{"bootd.url": "BOOTIF=01-52-54-00-aa-bb-01", "BOOTIF": "bootd.url=http://198.18.0.1 BOOTIF=01-52"} {
		r.put("/proc/cmdline", cmdline)
		if _, err := r.announceURL(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s named", err, want)
		}
	}
}

func TestRenew(t *testing.T) {
	ack, err := dhcpv4.New(dhcpv4.WithLeaseTime(3600))
	if err != nil {
		t.Fatal(err)
	}
	lease, silence := &nclient4.Lease{ACK: ack}, errors.New("no answer")
	for name, c := range map[string]struct {
		answers []error
		after   time.Duration
	}{
		"at half time":        {[]error{nil}, 30 * time.Minute},
		"after a lost packet": {[]error{silence, nil}, 45 * time.Minute},
		"refused":             {[]error{&nclient4.ErrNak{}}, 30 * time.Minute},
		"until it is over":    {[]error{silence}, time.Hour},
	} {
		r, asked := newRig(t), 0
		_, err := r.renew(lease, func() (*nclient4.Lease, error) {
			asked++
			return lease, c.answers[min(asked, len(c.answers))-1]
		})
		if !errors.Is(err, c.answers[len(c.answers)-1]) || r.slept.Round(time.Minute) != c.after {
			t.Errorf("%s: the wrong outcome, or after %s", name, r.slept)
		}
	}
}
