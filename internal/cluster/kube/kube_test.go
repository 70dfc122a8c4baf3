package kube

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"k8s.io/klog/v2"

	lab "github.com/bootd/bootd/lab/kube"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func started(t *testing.T) (*lab.StandIn, *Client) {
	api := lab.NewStandIn(t, address)
	api.Start()
	return api, connect(t, api.Kubeconfig(address))
}

func TestACacheIsNotLiveWithoutItsWatch(t *testing.T) {
	// client-go treats each of these in its own way.
	for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests, http.StatusInternalServerError} {
		api, c := started(t)
		api.Apply(node("a"))
		nodes := inform(t, c.NodeSource())
		awaitCache(t, nodes, "live a")
		api.Refuse("watch nodes", status)
		awaitCache(t, nodes, "stale a")
		api.Apply(node("b"))
		awaitCache(t, nodes, "stale a b")
		api.Refuse("watch nodes", 0)
		awaitCache(t, nodes, "live a b")
	}
}

func TestALongOutageCausesNoBackoff(t *testing.T) {
	api := lab.NewStandIn(t, address)
	var dials atomic.Int32
	c, err := New([]byte(api.Kubeconfig(address)), func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	}, address)
	must(t, err)
	t.Cleanup(c.Close)
	nodes := inform(t, c.NodeSource())
	api.Apply(node("a"))
	api.Start()
	awaitCache(t, nodes, "live a")

	api.Stop()
	// The reflector's own backoff would take over ten minutes to get there.
	eventually(t, "it has tried 30 times", func() bool { return dials.Load() > 30 })
	api.Delete(node("a"))
	api.Apply(node("b"))
	api.Start()
	awaitCache(t, nodes, "live b")
}

func TestACacheIsNilUntilTheFirstList(t *testing.T) {
	api, c := started(t)
	api.Refuse("list nodes", http.StatusServiceUnavailable)
	nodes := inform(t, c.NodeSource())
	eventually(t, "a list has failed", func() bool { return api.Requests("list nodes") > 1 })
	if objects, live := nodes.Snapshot(); objects != nil || live {
		t.Errorf("got %v, %t", objects, live)
	}
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func TestClientGoLogsNothing(t *testing.T) {
	var logged lockedBuffer
	klog.LogToStderr(false)
	klog.SetOutput(&logged)
	defer klog.LogToStderr(true)
	defer klog.SetOutput(os.Stderr)

	t.Run("warnings, short watches and outages", func(t *testing.T) {
		api, c := started(t)
		nodes := inform(t, c.NodeSource())
		awaitCache(t, nodes, "live")
		api.Refuse("watch nodes", http.StatusInternalServerError)
		awaitCache(t, nodes, "stale")
		api.Refuse("watch nodes", 0)
		awaitCache(t, nodes, "live")
		api.Stop()
		awaitCache(t, nodes, "stale")
	})
	klog.Info("the end")
	if got := logged.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "the end") {
		t.Errorf("klog got:\n%s", got)
	}
}

func TestCloseEndsEveryConnection(t *testing.T) {
	api, c := started(t)
	t.Run("watch", func(t *testing.T) { awaitCache(t, inform(t, c.NodeSource()), "live") })
	if api.Connections() == 0 {
		t.Fatal("no connection was kept")
	}
	c.Close()
	eventually(t, "no connection is left", func() bool { return api.Connections() == 0 })
}

func TestADialThatEndsAfterCloseLeavesNoConnection(t *testing.T) {
	api, _ := started(t)
	var c *Client
	late := func(_ context.Context, network, _ string) (net.Conn, error) {
		c.Close()
		return net.Dial(network, api.Endpoint())
	}
	c, err := New([]byte(api.Kubeconfig(address)), late, address)
	must(t, err)
	conn, err := c.dial(t.Context(), "tcp", address)
	must(t, err)
	if _, err := conn.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a write gave %v", err)
	}
}

func TestAServerOfAnotherClusterIsNotTrusted(t *testing.T) {
	api, _ := started(t)
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, api.Endpoint())
	}
	for host, c := range map[string]struct{ kubeconfig, want string }{
		lab.Name:            {lab.NewStandIn(t, address).Kubeconfig(lab.Name), "unknown authority"},
		"api.other.invalid": {api.Kubeconfig("API.other.invalid"), "valid for " + lab.Name},
	} {
		client, err := New([]byte(c.kubeconfig), dial, host)
		must(t, err)
		if err := client.Ping(t.Context()); client.Host != host || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v, want %q", client.Host, err, c.want)
		}
		client.Close()
	}
}

func TestABadKubeconfigIsNotQuoted(t *testing.T) {
	for _, kubeconfig := range []string{"", "users: secret", "{secret"} {
		_, err := New([]byte(kubeconfig), nil, "")
		if !errors.Is(err, ErrKubeconfig) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v", kubeconfig, err)
		}
	}
}

func TestAConditionIsOneShortLineWithoutPasswords(t *testing.T) {
	for want, c := range map[string]Condition{
		"Degraded=True (Proxy): cannot reach http://…@proxy:3128/a": {Type: "Degraded", Status: "True", Reason: "Proxy", Message: "cannot reach\nhttp://me:p@ss@proxy:3128/a"},
		"Ready=False: " + strings.Repeat("é", 300) + "…":            {Type: "Ready", Status: "False", Message: strings.Repeat("é", 301)},
		"Ready=Unknown":         {Type: "Ready", Status: "Unknown"},
		"Ready is not reported": NodeReady(nil),
	} {
		if got := c.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
