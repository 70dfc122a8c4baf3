package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/timeline"
)

func TestTheNextStepIsOneThatCanBeTaken(t *testing.T) {
	three := clusterSettings()
	three.ControlPlanes = 3
	for want, view := range map[string]*site.Snapshot{
		"settings cluster-settings": {Config: &config.Config{}},
		"assign cluster-roles":      {Config: &config.Config{Cluster: three}},
		"prepare cluster-prepare":   {Config: &config.Config{Cluster: clusterSettings()}},
		"prepare cluster-kubeconfig": {
			Config: &config.Config{Cluster: three}, Cluster: site.Cluster{Ignition: map[boot.Role][]byte{boot.RoleWorker: nil}},
		},
	} {
		got := beforeKubeconfig(view, errors.New("there is none"))
		offersPrepare := strings.Contains(got.detail, "bootd cluster prepare")
		if fmt.Sprint(got.step, " ", got.next.Code) != want || got.next.Cure == "" || offersPrepare != (got.next.Code == NextPrepare) {
			t.Errorf("want %s, got %s: %+v", want, got.step, got.next)
		}
	}
}

func TestHostsInTroubleComeFirst(t *testing.T) {
	var hosts []fleet.View
	for i := range 8 {
		v := installedHost(boot.RoleWorker, fmt.Sprint("w", i))
		v.State = boot.StateInstalling
		hosts = append(hosts, v)
	}
	hosts[0].Reasons = []condition.Condition{{Code: condition.Ordered}}
	hosts[5].Stuck = &timeline.Stuck{}
	hosts[6].Reasons = []condition.Condition{{Code: condition.AttemptFailed}}
	hosts[7].State = boot.StateFailed
	var all []Member
	for _, v := range hosts {
		all = append(all, membership{}.member(v, nil))
	}
	for bootstrapped, want := range map[bool]string{true: "[w5 w6 w7 w0 w1 w2 w3 w4]", false: "[w5 w6 w7]"} {
		var names []string
		for _, m := range explain(progress{StepEtcd, "x"}, bootstrapped, false, all).behind {
			names = append(names, m.Hostname)
		}
		if fmt.Sprint(names) != want {
			t.Errorf("got %v, want %s", names, want)
		}
	}
}

func TestOnlyAnAPIThatHasNeverAnsweredIsNotUpYet(t *testing.T) {
	r := newRig(t)
	probe := func() string {
		c := r.current()
		defer c.client.Close()
		return c.probe(t.Context()).detail
	}
	// A balancer with no member takes the connection, and closes it.
	balancer, err := net.Listen("tcp4", loopback+":0")
	must(t, err)
	background(t, func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { _ = balancer.Close() })
		for conn, _ := balancer.Accept(); conn != nil; conn, _ = balancer.Accept() {
			_ = conn.Close()
		}
		return nil
	})
	failing := func(err error) func(context.Context, string, string) (net.Conn, error) {
		return func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: err}
		}
	}
	closing := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, balancer.Addr().String())
	}
	const notYet, nobody = "the API is not up yet", "the API is not up yet, and no machine answers at its address"
	cases := []struct {
		dial          func(context.Context, string, string) (net.Conn, error)
		before, after string
	}{
		{closing, notYet, "the API does not answer: the connection was closed"},
		{failing(syscall.ECONNRESET), notYet, "the API does not answer: the connection was closed"},
		{failing(syscall.ECONNREFUSED), notYet, "the API does not answer: connection refused"},
		{failing(syscall.EHOSTUNREACH), nobody, "the API does not answer: no route to host"},
		{failing(os.ErrDeadlineExceeded), nobody, "the API does not answer: i/o timeout"},
		{failing(&net.DNSError{Name: "api", IsTimeout: true}), "the API does not answer: api does not resolve", "the API does not answer: api does not resolve"},
	}
	for _, c := range cases {
		r.dial = c.dial
		if got := probe(); got != c.before {
			t.Errorf("got %q, want %q", got, c.before)
		}
	}

	r.dial = r.network.dial
	r.api.Start()
	r.Config.Cluster.Name = "other"
	r.setFiles("first", r.api.Kubeconfig("api.other.bootd.invalid"))
	if got := probe(); !strings.Contains(got, "certificate") || strings.Contains(got, "not up yet") {
		t.Errorf("with a certificate for another name: %s", got)
	}

	r.fleet.store(apiAnswered)
	for _, c := range cases {
		r.dial = c.dial
		if got := probe(); got != c.after {
			t.Errorf("got %q, want %q", got, c.after)
		}
	}
}
