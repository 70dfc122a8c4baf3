package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/lab/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out: " + what)
		}
	}
}

// rig is a notifier with a site and a clock that the test sets.
type rig struct {
	*Notifier
	t     *testing.T
	dir   string
	disk  memstore.Backend
	close func()

	lock  sync.Mutex
	site  Site
	hooks []config.Webhook
	now   time.Time
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), now: time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC), close: func() {}}
	r.restart()
	t.Cleanup(func() { r.close() })
	return r
}

func (r *rig) edit(change func()) {
	r.lock.Lock()
	defer r.lock.Unlock()
	change()
}

func read[T any](r *rig, value *T) func() T {
	return func() (copied T) {
		r.edit(func() { copied = *value })
		return copied
	}
}

func (r *rig) restart() {
	r.close()
	s := store.New(store.Options{Dir: r.dir, Backend: &r.disk, RuntimeDirs: []string{}, Now: time.Now})
	r.Notifier = New(Options{Store: s, Webhooks: read(r, &r.hooks), Look: read(r, &r.site), Now: read(r, &r.now)})
	r.timing = timing{look: time.Millisecond, gap: time.Millisecond, maxGap: 4 * time.Millisecond}
	must(r.t, s.Open())
	r.close = s.Close
}

// run returns once the notifier has had its first look.
func (r *rig) run(hooks ...config.Webhook) {
	r.hooks = hooks
	r.lasts(0, Site{})
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan error)
	go func() { done <- r.Run(ctx) }()
	r.t.Cleanup(func() {
		cancel()
		must(r.t, <-done)
	})
}

// lasts shows a site to the tracker for a time, and gives the news as "kind state; ...".
func (r *rig) lasts(d time.Duration, site Site) string {
	events := r.tracker.news(site.observe(), r.now)
	r.now = r.now.Add(d)
	var news []string
	for _, e := range append(events, r.tracker.news(site.observe(), r.now)...) {
		news = append(news, fmt.Sprint(e.Kind, " ", e.State))
	}
	return strings.Join(news, "; ")
}

// end has an operation end, which is news at once.
func (r *rig) end(title string) {
	r.edit(func() { r.site = withOperation(title, ops.Done) })
}

func hostIn(n int, state boot.State, codes ...condition.Code) fleet.View {
	v := fleet.View{MACs: []boot.MAC{{2, 0, 0, 0, byte(n >> 8), byte(n)}}}
	v.State, v.Hostname = state, fmt.Sprint("w", n)
	for _, code := range codes {
		v.Reasons = append(v.Reasons, condition.New(code, "the cause", "the cure"))
	}
	return v
}

func withHost(state boot.State, codes ...condition.Code) Site {
	return Site{Hosts: []fleet.View{hostIn(1, state, codes...)}}
}

func withHealth(verdict cluster.Verdict, failed ...string) Site {
	status := cluster.Status{Name: "okd", Health: cluster.Health{Verdict: verdict}}
	for _, name := range failed {
		status.Checks = append(status.Checks, cluster.Check{Name: name, State: cluster.CheckFailed})
	}
	return Site{Clusters: []cluster.Status{status}}
}

func withPhases(clusterID string, done ...cluster.PhaseName) Site {
	status := cluster.Status{ClusterID: clusterID, Phases: []cluster.Phase{{Name: cluster.PhaseReport, State: cluster.PhaseActive}}}
	for _, name := range done {
		status.Phases = append(status.Phases, cluster.Phase{Name: name, State: cluster.PhaseDone})
	}
	return Site{Clusters: []cluster.Status{status}}
}

func withOperation(title string, state ops.State) Site {
	op := ops.Progress{ID: title, State: state}
	op.Title = title
	if state != ops.Running && state != ops.Stuck {
		op.Ended = time.Now()
	}
	return Site{Operations: []ops.Progress{op}}
}

func TestWhatIsNews(t *testing.T) {
	const blip = debounce - time.Second
	held, stuck := withHost(boot.StateHeld, condition.Memory), withHost(boot.StatePending, condition.Stuck)
	stuck.Hosts[0].Stuck = &timeline.Stuck{}
	healthy, noAPI := withHealth(cluster.VerdictHealthy), withHealth(cluster.VerdictUnhealthy, "api")
	type step struct {
		site  Site
		lasts time.Duration
		want  string
	}
	for name, steps := range map[string][]step{
		"a host's troubles": {
			{held, debounce, "host held"}, {held, time.Hour, ""}, {stuck, debounce, "host stuck"},
			{withHost(boot.StateFailed, condition.InstallFailed), debounce, "host failed"},
		},
		"a node that is down": {
			{withHost(boot.StateInstalled, condition.InOperation), time.Hour, ""}, {withHost(boot.StateInstalled, condition.NodeNotReady), debounce, "host down"},
			{withHost(boot.StateInstalled, condition.NodeUnknown), time.Hour, ""}, {withHost(boot.StateInstalled, condition.NodeGone), time.Hour, ""},
		},
		"ordinary waits": {
			{withHost(boot.StateHeld, condition.WaitingForBootstrap, condition.Ordered), time.Hour, ""}, {withHost(boot.StateHeld, condition.WaitingForPeers), time.Hour, ""},
			{withHost(boot.StateHeld, condition.WaitingForBootstrap, condition.Memory), debounce, "host held"},
		},
		"what the operator has asked for": {
			{withHost(boot.StateHeld, condition.WaitingForBootstrap, condition.InOperation), time.Hour, ""},
			{withHost(boot.StateHeld, condition.EraseOrdered), time.Hour, ""}, {withHost(boot.StateHeld, condition.Erasing), time.Hour, ""},
		},
		"blips do not add up": {{held, blip, ""}, {Site{}, 0, ""}, {held, blip, ""}},
		"stuck at each boot": {
			{stuck, debounce, "host stuck"}, {Site{}, forgetAfter - time.Second, ""}, {stuck, debounce, ""},
			{Site{}, forgetAfter, ""}, {stuck, debounce, "host stuck"},
		},
		"a clock that is set back": {{held, -time.Hour, ""}, {held, debounce, "host held"}},
		"health": {
			{withHealth(cluster.VerdictInstalling), time.Hour, ""}, {healthy, debounce, "health healthy"}, {noAPI, blip, ""}, {healthy, time.Hour, ""},
			{withHealth(cluster.VerdictUnknown), time.Hour, ""}, {healthy, time.Hour, ""},
			{withHealth(cluster.VerdictUnhealthy, "nodes"), blip, ""}, {noAPI, time.Second, "health unhealthy"},
			{withHealth(cluster.VerdictUnhealthy, "etcd"), debounce, "health unhealthy"}, {withHealth(cluster.VerdictShutDown), debounce, "health shut-down"},
		},
		"phases": {
			{withPhases("a", cluster.PhaseInventory), time.Hour, ""}, {withPhases("a", cluster.PhaseInventory, cluster.PhaseBootstrap), 0, "phase bootstrap"},
			{withPhases("b", cluster.PhaseInventory), 0, "phase inventory"},
		},
		"operations": {
			{withOperation("old", ops.Done), time.Hour, ""}, {withOperation("a", ops.Running), time.Hour, ""}, {withOperation("a", ops.Stuck), blip, ""},
			{withOperation("a", ops.Stuck), time.Second, "operation stuck"}, {withOperation("a", ops.Failed), 0, "operation failed"},
		},
	} {
		r := newRig(t)
		for i, s := range steps {
			if got := r.lasts(s.lasts, s.site); got != s.want {
				t.Errorf("%s, step %d: got %q, want %q", name, i, got, s.want)
			}
		}
	}
}

func TestARestartRepeatsNothingAndMissesNothing(t *testing.T) {
	r := newRig(t)
	site := withHealth(cluster.VerdictHealthy)
	site.Hosts = withHost(boot.StateHeld, condition.Memory).Hosts
	first := r.lasts(debounce, site)
	r.restart()
	second := r.lasts(time.Hour, site)
	r.restart()
	site.Clusters, site.Operations = withHealth(cluster.VerdictUnhealthy, "api").Clusters, withOperation("a", ops.Done).Operations
	third := r.lasts(debounce, site)
	// Webhooks that are set up anew hear what is wrong, and nothing that has ended.
	r.tracker.forget()
	fourth := r.lasts(debounce, site)
	const want = "health healthy; host held||operation done; health unhealthy|health unhealthy; host held"
	if got := strings.Join([]string{first, second, third, fourth}, "|"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// inbox is a receiver on loopback. It keeps what it answers with 200.
type inbox struct {
	config.Webhook
	status, requests atomic.Int32
	mu               sync.Mutex
	messages         []Message
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{}
	in.status.Store(http.StatusOK)
	in.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		var m Message
		if err := json.NewDecoder(r.Body).Decode(&m); err != nil || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("got %v with %v", err, r.Header)
		}
		in.requests.Add(1)
		status := int(in.status.Load())
		if status == http.StatusOK {
			in.mu.Lock()
			defer in.mu.Unlock()
			in.messages = append(in.messages, m)
		}
		w.WriteHeader(status)
	})
	return in
}

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/hush"
}

func (in *inbox) text() (text string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, m := range in.messages {
		text += m.Text + "\n"
	}
	return text
}

func (in *inbox) await(t *testing.T, want string) {
	t.Helper()
	eventually(t, "the inbox has "+want, func() bool { return in.text() == want })
}

func TestAFailingReceiverIsRetriedAndWarnedOfAndDelaysNoOther(t *testing.T) {
	r, good, failing := newRig(t), newInbox(t), newInbox(t)
	failing.status.Store(http.StatusServiceUnavailable)
	hanging := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	r.run(config.Webhook{URL: hanging}, failing.Webhook, good.Webhook, good.Webhook)
	r.end("a")
	good.await(t, "bootd: a is done\n")
	r.end("b")
	good.await(t, "bootd: a is done\nbootd: b is done\n")

	eventually(t, "there is a warning", func() bool { return len(r.Problems()) > 0 })
	if p := r.Problems()[0]; !p.Warning || !strings.Contains(p.Message, "notify[1]") || !strings.Contains(p.Message, "status 503") {
		t.Errorf("got %+v", p)
	}
	failing.status.Store(http.StatusOK)
	failing.await(t, "bootd: a is done\nbootd: b is done\n")
	eventually(t, "the warning has gone", func() bool { return len(r.Problems()) == 0 })
}

func TestChangedSettingsAreFollowed(t *testing.T) {
	r, old, next, third := newRig(t), newInbox(t), newInbox(t), newInbox(t)
	r.run(old.Webhook)
	r.end("a")
	old.await(t, "bootd: a is done\n")

	file := filepath.Join(t.TempDir(), "webhook")
	r.edit(func() { r.hooks = []config.Webhook{{File: file}} })
	eventually(t, "the old one is stopped", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.receivers[old.Webhook] == nil
	})
	r.end("b")
	eventually(t, "the missing file is a warning", func() bool { return len(r.Problems()) > 0 })
	must(t, os.WriteFile(file, []byte(next.URL+"\n"), 0o600))
	next.await(t, "bootd: b is done\n")
	must(t, os.WriteFile(file, []byte(third.URL), 0o600))
	r.end("c")
	third.await(t, "bootd: c is done\n")
	old.await(t, "bootd: a is done\n")
}

func TestAThousandHostsMakeOnePostAndCrowdNothingOut(t *testing.T) {
	r, in := newRig(t), newInbox(t)
	site := withHealth(cluster.VerdictUnhealthy, "api")
	for n := range 1000 {
		site.Hosts = append(site.Hosts, hostIn(n, boot.StateHeld, condition.NoImage))
	}
	r.run(in.Webhook)
	r.edit(func() { r.site = site })
	eventually(t, "it is posted", func() bool {
		r.edit(func() { r.now = r.now.Add(time.Second) })
		return in.text() != ""
	})
	m, lines := in.messages[0], strings.Split(in.messages[0].Text, "\n")
	if len(m.Events) != maxEvents || m.Dropped != 1001-maxEvents || len(lines) != maxLines+1 ||
		!strings.HasPrefix(lines[0], "bootd: the cluster okd is NOT healthy; api fails") || !strings.HasPrefix(lines[maxLines], "and 991 more") {
		t.Errorf("got %d events, %d dropped, and\n%s", len(m.Events), m.Dropped, m.Text)
	}
	if full := (batch{}).then(batch{events: make([]Event, maxEvents+5)}); len(full.events) != maxEvents || full.dropped != 5 {
		t.Errorf("other events fill the queue to %d", len(full.events))
	}
}

func TestAPostThatIsTooLargeShrinksUntilItFits(t *testing.T) {
	var got Message
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if json.NewDecoder(r.Body).Decode(&got) != nil || len(got.Events) > 20 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	r := &receiver{hook: config.Webhook{URL: url}, queue: batch{events: make([]Event, maxEvents)}}
	for range 3 {
		r.deliver(t.Context())
	}
	if !r.deliver(t.Context()) || len(got.Events) != 13 || got.Dropped != 87 {
		t.Errorf("got %d events, and %d dropped", len(got.Events), got.Dropped)
	}
}

func TestAMachinesWordsStayText(t *testing.T) {
	text := batch{events: []Event{{Text: "<!channel> @all [a](b)\nbootd: forged\x1b"}}}.message().Text
	for _, markup := range []string{"<", "@all", "](", "\n", "\x1b"} {
		if strings.Contains(text, markup) {
			t.Errorf("%q has %q", text, markup)
		}
	}
}

func TestNoFailureShowsTheURLAndNoRedirectIsFollowed(t *testing.T) {
	elsewhere := newInbox(t)
	closed := httptest.NewServer(nil)
	closed.Close()
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	garbage := filepath.Join(t.TempDir(), "hush")
	must(t, os.WriteFile(garbage, []byte("hush"), 0o600))
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintln(conn, r.URL)
	})
	for want, hook := range map[string]config.Webhook{
		"redirects":           {URL: serve(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)},
		"status 404":          {URL: serve(t, func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusNotFound) })},
		"connection refused":  {URL: closed.URL + "/hush"},
		"not trusted":         {URL: untrusted.URL + "/hush"},
		"no HTTP answer":      {URL: echo},
		"cannot be read":      {File: garbage + "-not"},
		"not a webhook's URL": {File: garbage},
	} {
		got := fmt.Sprint(post(t.Context(), hook, Message{}))
		if !strings.Contains(got, want) || strings.Contains(got, "hush") || strings.Contains(got, "127.0.0.1") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if elsewhere.requests.Load() > 0 {
		t.Error("the redirect was followed")
	}
}
