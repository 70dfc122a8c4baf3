package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
)

// takeHosts reads cluster/hosts.json, and removes it.
func (s shell) takeHosts() (hosts []cluster.Member) {
	s.Helper()
	path := filepath.Join(s.dir, "cluster", "hosts.json")
	data, err := os.ReadFile(path)
	if err != nil {
		s.Fatal(err)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 || json.Unmarshal(data, &hosts) != nil || os.Remove(path) != nil {
		s.Fatalf("hosts.json has mode %s and holds %s", info.Mode(), data)
	}
	return hosts
}

type interruptOnWrite context.CancelFunc

func (interrupt interruptOnWrite) Write(p []byte) (int, error) {
	interrupt()
	return len(p), nil
}

func TestAWaitThatEndsEarlyLeavesItsRecords(t *testing.T) {
	sh, site := serving(t)
	bundles := func() int {
		found, _ := filepath.Glob(filepath.Join(site.Dir, "cluster", "*.tar.gz"))
		return len(found)
	}
	sh.fails("cluster wait install-complete --timeout 1ms", "the install is not complete", "kubeconfig")
	if hosts := sh.takeHosts(); len(hosts) != 0 || bundles() != 1 {
		t.Errorf("the timeout left %v and %d bundles", hosts, bundles())
	}

	site.NewMachine().Drop("role: control-plane\nhostname: cp0\n", boot.StatePending)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	root := newRoot()
	root.SetArgs([]string{"cluster", "wait", "bootstrap-complete", "--dir", site.Dir})
	root.SetOut(interruptOnWrite(interrupt))
	root.SetErr(io.Discard)
	if err := root.ExecuteContext(ctx); err == nil || !strings.Contains(err.Error(), "interrupted") {
		t.Errorf("the interrupt gave %v", err)
	}
	if hosts := sh.takeHosts(); len(hosts) != 1 || hosts[0].State != boot.StatePending || bundles() != 1 {
		t.Errorf("the interrupt left %v and %d bundles", hosts, bundles())
	}
}

func TestAReportWithoutAnAPIFailsOneCheck(t *testing.T) {
	sh, _ := serving(t)
	sh.fails("cluster report", "checks: api\n")
}
