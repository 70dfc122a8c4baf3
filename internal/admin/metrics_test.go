package admin_test

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/bootd/bootd/boot"
)

func TestMetrics(t *testing.T) {
	s := start(t)
	m := s.NewMachine()
	m.Drop(worker, boot.StatePending)
	m.Install()
	s.NewMachine().Boot()
	s.Skip(10 * time.Minute)

	text := s.expect(200, "GET /metrics", "").body
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("the linter found %v, %v", problems, err)
	}
	has(t, text, `bootd_hosts{state="installed"} 1`, `bootd_hosts{state="new"} 1`, `bootd_hosts{state="failed"} 0`, "bootd_hosts_stuck 1",
		"bootd_installs_total 1", "bootd_install_attempts_total 1", "bootd_store_up 1", `bootd_cluster_phase{phase="inventory"} 1`,
		`bootd_requests_total{kind="script",protocol="http"} 2`, "bootd_cluster_healthy 0", `bootd_cluster_verdict{verdict="installing"} 1`, "bootd_cluster_pending_csrs 0",
		`bootd_operations{state="stuck"} 0`, "go_goroutines", "process_open_fds")
	for _, private := range []string{m.MAC.String(), m.Address.String(), "w0"} {
		if strings.Contains(text, private) {
			t.Errorf("a metric names %s", private)
		}
	}
}
