package main

import (
	"strings"
	"testing"
)

func TestDashboardPrintsALinkThatSignsIn(t *testing.T) {
	sh, site := serving(t)
	address := strings.TrimPrefix(site.AdminURL, "http://")
	status, link, advice := sh.run("dashboard")
	if want := site.AdminURL + "/#token=" + site.Token + "\n"; status != 0 || link != want {
		t.Errorf("status %d with %q, want %q", status, link, want)
	}
	sh.has(advice, "keep it private", "ssh -L "+address+":"+address+" BOX")
	sh.ok("dashboard --json", `"token": "`+site.Token+`"`)

	sh.write("bootd.yaml", "interface: lo\ndhcp: {mode: off}\nadmin: {listen: off}\n")
	site.Start()
	sh.fails("dashboard", "`admin.listen` is off")
	site.Stop()
	sh.fails("dashboard", "not running")
}

func TestOnlyLoopbackNeedsATunnel(t *testing.T) {
	for url, want := range map[string]string{
		"http://127.0.0.1:8081":   "8081:127.0.0.1:8081",
		"https://[::1]:9000":      "[::1]:9000:[::1]:9000",
		"https://198.18.0.1:8081": "",
	} {
		if got := tunnelTo(url); got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
}

func TestHostsSaysThatARestartIsDue(t *testing.T) {
	sh, site := serving(t)
	site.Write("bootd.yaml", "interface: lo\ndhcp: {mode: server}\ndiscovery: {image: kickstart}\n")
	site.Eventually("hosts names the key", func() bool {
		_, _, warnings := sh.run("hosts")
		return strings.Contains(warnings, "warning: bootd.yaml: a restart is due: the edit to `dhcp.mode`")
	})
}
