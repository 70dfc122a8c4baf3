package main

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/cluster"
)

func TestHostsHelpsANewcomer(t *testing.T) {
	sh, site := serving(t)
	sh.ok("hosts", "No hosts yet", "bootd doctor")
	m := site.NewMachine()
	m.Hardware.CPU.Threads, m.Hardware.MemoryBytes = 2, 4<<30
	m.Discover()
	sh.ok("hosts", "2 CPUs, 4.0 GiB, 1 disk (480 GB)")
	m.Drop("role: control-plane\n", boot.StateHeld)
	awaitText(t, func() string { return sh.ok("show " + m.MAC.String()) }, `(?s)Checks\n.*failed +memory: .*passed +\w`)

	if shown := sh.ok("show " + m.MAC.String()); strings.Count(shown, "clock: not reported") != 1 {
		t.Errorf("a warning is not once in:\n%s", shown)
	}

	site.Write("profiles/broken.yaml", "role: [\n")
	awaitText(t, func() string {
		status, list, said := sh.run("hosts", "--json")
		if status != 0 || !json.Valid([]byte(list)) {
			t.Fatalf("status %d with %s", status, list)
		}
		return said
	}, "problem: profiles/broken.yaml")
}

func TestWatchOnATerminal(t *testing.T) {
	sh, site := servingAlone(t)
	w := openWindow(t, 80, 10)
	interrupt := sh.start(w.tty, w.tty, "hosts --watch")
	w.await("No hosts yet")

	m := site.NewMachine()
	m.Hardware.Disks[0].Serial = "序列号\x1b[2J\n" + strings.Repeat("序", 60)
	m.Discover()
	w.await(`(?s)^Hosts: 1, 1 discovered.*\n52:54:00:aa:bb:01 +discovered .*CPUs`)
	other := openWindow(t, 120, 10)
	sh.start(other.tty, other.tty, "hosts")
	other.await("give it a role: `bootd assign 52:54:00:aa:bb:01 ")
	m.Drop("role: worker\nhostname: w0\ndisk: {serial: other}\n", boot.StateHeld)
	w.await(`(?s)^Hosts: 1, 1 held.* w0 .*\.\.\.\n\nw0: .*序列号\\x1b`)

	for i := range 20 {
		site.Write(fmt.Sprintf("profiles/02-00-00-00-00-%02x.yaml", i), "role: worker\n")
	}
	w.await(`(?s)^Hosts: 21, 1 held, 20 pending.* held .*\nand 15 more\n$`)
	site.Stop()
	w.await("^Hosts: 21.*\n" + outage)
	site.Start()
	w.await("^Hosts: 21.*\nMAC ")
	w.resize(160, 40)
	w.await(`(?s)^Hosts: 21.*HARDWARE +REASON\n([^\n]+\n){21}`)
	if status := interrupt(); status != 130 || !strings.Contains(w.raw.String(), "\x1b[33mheld\x1b[0m") {
		t.Errorf("status %d after %q", status, &w.raw)
	}
}

func TestWatchElsewhere(t *testing.T) {
	sh, site := serving(t)
	var lines, objects, said transcript
	m := site.NewMachine()
	m.Discover()
	sh.start(&lines, &said, "hosts --watch")
	sh.start(&objects, io.Discard, "hosts --watch --json")
	awaitText(t, lines.String, "01 is discovered")
	site.Write("profiles/02-00-00-00-00-01.yaml", "role: worker\nhostname: w1\n")
	awaitText(t, lines.String, `01 is pending \(worker, w1\)\n`)
	awaitText(t, objects.String, `"hostname":"w1"`)

	site.Stop()
	awaitText(t, said.String, outage)
	site.Write("profiles/02-00-00-00-00-02.yaml", "role: worker\nhostname: w2\n")
	site.Start()
	awaitText(t, lines.String, "w2")
	sh.ok("forget " + m.MAC.String())
	if got := awaitText(t, lines.String, "bb:01 is gone\n"); strings.Count(got, "w1") != 1 || strings.Contains(got, "\x1b") {
		t.Errorf("got %q", got)
	}
	for line := range strings.Lines(awaitText(t, objects.String, `{"mac":"52:54:00:aa:bb:01","gone":true}\n`)) {
		if !json.Valid([]byte(line)) {
			t.Errorf("%q is not JSON", line)
		}
	}
}

func TestEvents(t *testing.T) {
	sh, site := serving(t)
	sh.ok("events", "Nothing has happened")
	sh.ok("events --json", "[]")
	sh.fails("events nobody --follow", "no such host")
	sh.fails("events --limit 0", "from 1 to")
	first, second := site.NewMachine(), site.NewMachine()
	first.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	url := first.BootInstaller()

	var all, one, said transcript
	sh.start(&all, io.Discard, "events --follow --json")
	sh.start(&one, &said, "events --follow "+second.MAC.String())
	awaitText(t, all.String, "install script")
	awaitText(t, said.String, "not known yet")
	first.Write(url)
	second.Boot()
	awaitText(t, all.String, second.MAC.String())
	awaitText(t, one.String, "bb:02 +script")
	// This happens before the followers have found bootd again.
	site.Start()
	second.Discover()
	awaitText(t, all.String, `"kind":"inventory"`)
	if got := awaitText(t, one.String, "bb:02 +inventory"); strings.Contains(got, "w0") {
		t.Errorf("another host's entries in:\n%s", got)
	}

	var stored []admin.Entry
	if err := json.Unmarshal([]byte(sh.ok("events --json")), &stored); err != nil || len(stored) < 4 {
		t.Fatalf("got %v, %v", stored, err)
	}
	for _, e := range stored {
		if e.Repeats > 0 {
			continue // A follower that saw its first time is not told of the others.
		}
		line, _ := json.Marshal(e)
		if got := awaitText(t, all.String, regexp.QuoteMeta(string(line))); strings.Count(got, string(line)+"\n") != 1 {
			t.Errorf("%s is not once in:\n%s", line, got)
		}
	}
	if got := sh.ok("events w0 --limit 1", "w0", "go-ahead"); strings.Count(got, "\n") != 1 {
		t.Errorf("got %q", got)
	}
}

func TestColourOnlyOnATerminalThatWantsIt(t *testing.T) {
	sh, site := servingAlone(t)
	site.NewMachine().Drop("role: control-plane\nhostname: cp0\n", boot.StatePending)
	site.NewMachine().Drop("role: worker\n", boot.StatePending)
	plain := sh.ok("hosts")
	for env, coloured := range map[string]bool{"TERM=xterm": true, "TERM=dumb": false, "NO_COLOR=1": false} {
		w := openWindow(t, 200, 20)
		name, value, _ := strings.Cut(env, "=")
		t.Setenv(name, value)
		sh.start(w.tty, w.tty, "hosts")
		w.await("^" + regexp.QuoteMeta(plain) + "$")
		if strings.Contains(w.raw.String(), "\x1b") != coloured || strings.Contains(plain, "\x1b") {
			t.Errorf("%s gave %q, and a pipe %q", env, &w.raw, plain)
		}
	}
}

func TestColumnsAndCutsCountCells(t *testing.T) {
	lines := aligned("", []textLine{cells("序列", "a"), tinted(tintRed, "x\n", "b"), cells("", "c")})
	for i, want := range []string{"序列  a", `x\n   b`, "      c"} {
		if got := lines[i].render(false); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for columns, want := range []string{"", ".", "..", "...", "...", "序...", "序...", "序列  a"} {
		if got := lines[0].within(columns).render(false); got != want {
			t.Errorf("%d columns: got %q, want %q", columns, got, want)
		}
	}
}

func TestWaitOnATerminalAndElsewhere(t *testing.T) {
	sh, site := servingAlone(t)
	writeUselessKubeconfig(site)
	first, second := site.NewMachine(), site.NewMachine()
	first.Drop("role: bootstrap\nhostname: b0\n", boot.StatePending)
	second.Drop("role: control-plane\nhostname: cp0\n", boot.StatePending)
	var log transcript
	w := openWindow(t, 100, 12)
	interrupt := sh.start(w.tty, io.Discard, "cluster wait bootstrap-complete")
	sh.start(&log, io.Discard, "cluster wait bootstrap-complete")
	w.await(`(?s)^Waiting for bootstrap-complete: \d+s of 1h30m0s\n.*Step install.*\ncp0 +control-plane +pending +- +not seen yet\n$`)
	awaitText(t, log.String, "install: waiting")

	first.Install()
	second.BootInstaller()
	w.await(`(?s)\[bootstrap\].*\nb0 +bootstrap +installed .*\ncp0 .* \d+s +fetched its install script\n$`)
	if got := awaitText(t, log.String, `b0 \(bootstrap\) is installed`); strings.Count(got, "install: ") != 1 || strings.Count(got, "cp0") != 1 {
		t.Errorf("the log repeats itself:\n%s", got)
	}
	site.Stop()
	if got := w.await(outage); strings.Count(got, "Waiting for") != 1 || interrupt() != 130 {
		t.Errorf("status %d after:\n%s", interrupt(), got)
	}
}

func TestAFullScreenKeepsTheHostInTrouble(t *testing.T) {
	status := cluster.Status{Step: cluster.StepAPI, Summary: "the API is not up yet", PendingCSRsUnreadable: true}
	for i := range 20 {
		status.Hosts = append(status.Hosts, cluster.Member{Hostname: fmt.Sprint("w", i), State: boot.StateHeld, Reason: "waits its turn"})
	}
	status.Hosts[19].Reason, status.Hosts[19].Trouble = "too little memory", true
	var frame strings.Builder
	printLines(&frame, waitFrame("", status, false, screenSize{columns: 100, rows: 12})...)
	shell{T: t}.has(frame.String(), "Step api: the API is not up yet", "too little memory", "Pending CSRs cannot be read")
}
