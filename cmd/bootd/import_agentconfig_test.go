package main

import (
	"fmt"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/lab/loopback"
)

func agentHost(mac boot.MAC, keys string) string {
	return fmt.Sprintf("- {interfaces: [{name: eno1, macAddress: %q}], %s}\n", mac, keys)
}

func TestAnImportedHintMatchesTheAgentsDisk(t *testing.T) {
	sh, site := serving(t)
	m := site.NewMachine()
	// This is 480 GB to the agent, and less than 480 GiB.
	m.Hardware.Disks[0].SizeBytes = 480_103_981_056
	m.Discover()
	sh.stdin = "hosts:\n" + agentHost(m.MAC, "hostname: w0, role: worker, rootDeviceHints: {minSizeGigabytes: 480}")
	sh.ok("import agent-config - --dry-run", "line 2: these hints can match several disks", "To do:", "New: 1.", "nothing was written")
	sh.ok("import agent-config - --json", `"written": true`, `"action": "create"`, `"not_carried"`)
	sh.ok("import agent-config -", "New: 0. The same already: 1.")
	site.Eventually("the host is pending", func() bool { return m.Detail().State == boot.StatePending })
	m.Install()
	if d := m.Detail(); d.State != boot.StateInstalled || d.Hostname != "w0" {
		t.Errorf("got %+v", d)
	}
}

func TestAnAgentConfigImportWarnsAndFails(t *testing.T) {
	t.Parallel()
	site := loopback.NewSite(t)
	site.Write("profiles/groups/worker.yaml", "overwrite: true\n")
	sh := shell{T: t, dir: site.Dir, stdin: "additionalNTPSources: [198.18.0.5]\nhosts:\n" + agentHost(boot.MAC{2, 5: 1}, "role: worker")}
	sh.ok("import agent-config - --dry-run", "may be lost with no further question [02:00:00:00:00:01]", "\nnetwork:\n  ntp: [198.18.0.5]\n")

	sh.stdin += agentHost(boot.MAC{2, 5: 2}, "role: wroker")
	status, _, stderr := sh.run("import", "agent-config", "-")
	if sh.has(stderr, `-:4: hosts.role: "wroker" is not a choice`, "nothing was written"); status != 1 {
		t.Errorf("status %d", status)
	}
	sh.fails("import agent-config missing.yaml", "missing.yaml", "cannot be read")
}
