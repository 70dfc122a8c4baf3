package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/loopback"
)

// rack has w0, w1 and w2 in the group gpu, and cp0 outside it. The BMC of w2 lacks its password.
func rack(t *testing.T) (sh shell, site *loopback.Site, machines []*loopback.Machine, chassis []*bmc.Recorder) {
	sh, site = serving(t)
	site.Write("secrets/bmc", "pw")
	site.Write("profiles/groups/gpu.yaml", "role: worker\nbmc: {username: admin, password_file: secrets/bmc, insecure: true}\n")
	site.Write("profiles/groups/unused.yaml", "labels: {a: b}\n")
	for i := range 3 {
		profile := fmt.Sprintf("group: gpu\nhostname: w%d\n", i)
		if i < 2 {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			chassis = append(chassis, &bmc.Recorder{})
			t.Cleanup(bmc.Redfish{Login: bmc.Login{Username: "admin", Password: "pw"}, Machines: []bmc.Machine{chassis[i]}}.Serve(listener).Close)
			profile += "bmc: {address: 'redfish://" + listener.Addr().String() + "'}\n"
		} else {
			profile += "bmc: {address: 'redfish://127.0.0.1:1', password_file: secrets/missing}\n"
		}
		machines = append(machines, site.NewMachine())
		machines[i].Drop(profile, boot.StatePending)
	}
	site.NewMachine().Drop("role: control-plane\nhostname: cp0\n", boot.StatePending)
	return sh, site, machines, chassis
}

func TestHostsAreFiltered(t *testing.T) {
	sh, site, machines, _ := rack(t)
	site.NewMachine().Discover()
	for flags, want := range map[string]string{
		"--role master": "cp0", "--group GPU": "w0 w1 w2", "--role worker --role control-plane": "w0 w1 w2 cp0",
		"--group all": "w0 w1 w2 cp0", "--role control-plane --group gpu": "",
	} {
		var hosts []admin.Host
		var names []string
		if err := json.Unmarshal([]byte(sh.ok("hosts --json "+flags)), &hosts); err != nil {
			t.Fatal(err)
		}
		for _, h := range hosts {
			names = append(names, h.Hostname)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s gave %q", flags, got)
		}
	}
	sh.ok("hosts --group unused", "No host matches.")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	known, sizes := hostSet{}, []int{}
	_ = site.Admin.FollowWhere(ctx, admin.Filter{Groups: []string{"gpu"}}, func(e admin.Event) error {
		if known.apply(e); len(sizes) == 0 {
			sizes = append(sizes, len(known))
			machines[2].Drop("role: worker\nhostname: w2\n", boot.StatePending)
		} else if len(known) != sizes[0] {
			sizes = append(sizes, len(known))
			stop()
		}
		return nil
	}, func() {})
	if fmt.Sprint(sizes) != "[3 2]" {
		t.Errorf("a watch of the group saw %v hosts", sizes)
	}
}

func TestABadChoiceStopsEverything(t *testing.T) {
	sh, _, _, chassis := rack(t)
	for _, command := range []string{"power on", "power off", "reboot"} {
		for choice, want := range map[string]string{
			"w0 w1 w9": "w9", "--group gup": "no group", "--role boss": "boss", "--cluster nope": "nope", "--group=": "cannot be empty",
			"--group gpu --role=": "cannot be empty", "--group unused": "no host matches", "": "with a HOST", "w0 --role worker": "not both",
		} {
			sh.fails(command+" --yes "+choice, want)
		}
		status, _, stderr := sh.run(strings.Fields(command + " w0 w1")...)
		if sh.has(stderr, "w0", "w1", "nothing was"); status != exitFailure || strings.Count(stderr, "Go on?") != 1 {
			t.Errorf("%s without an answer: status %d: %s", command, status, stderr)
		}
	}
	if events := append(chassis[0].Events(), chassis[1].Events()...); len(events) > 0 {
		t.Errorf("the machines went %v", events)
	}
}

func TestPowerGoesOnPastAHostThatFails(t *testing.T) {
	sh, _, machines, chassis := rack(t)
	sh.stdin = "y\n"
	status, stdout, stderr := sh.run("power", "on", "w2", "w0", "w1", machines[0].MAC.String(), "--json")
	var results []hostResult[admin.Power]
	if err := json.Unmarshal([]byte(stdout), &results); err != nil || status != exitFailure || len(results) != 3 {
		t.Fatalf("status %d, %v: %s%s", status, err, stdout, stderr)
	}
	sh.has(stderr, "That is 3 hosts", "failed for 1 of 3 hosts: w2")
	if sh.has(results[0].Error, "secrets/missing"); results[0].OK || !results[1].Result.On || !results[2].Result.On {
		t.Errorf("the results are %s", stdout)
	}
	sh.stdin = ""
	if out := sh.ok("power status w0 w1"); strings.Count(out, " on\n") != 2 {
		t.Errorf("the status is %s", out)
	}
	sh.ok("reboot w0 w1 --yes", "w0", "w1", "by its BMC")
	sh.ok("power off w0 w1 --now --yes", "its power was cut")
	for _, c := range chassis {
		if got := strings.Join(c.Events(), ", "); got != "network, off, network, off" {
			t.Errorf("a machine went %s", got)
		}
	}
}
