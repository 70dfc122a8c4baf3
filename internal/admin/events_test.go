package admin_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/inventory"
)

// follow gives a function that waits for an event, and the stream's end.
func (s site) follow() (await func(what string, wanted func(admin.Event) bool) admin.Event, ended <-chan error) {
	events, end := make(chan admin.Event, 10_000), make(chan error, 1)
	go func() { end <- s.Admin.Events(s.t.Context(), func(e admin.Event) error { events <- e; return nil }) }()
	return func(what string, wanted func(admin.Event) bool) admin.Event {
		s.t.Helper()
		for patience := time.After(time.Minute); ; {
			select {
			case e := <-events:
				if wanted(e) {
					return e
				}
			case <-patience:
				s.t.Fatalf("no event says that %s", what)
			}
		}
	}, end
}

func anything(admin.Event) bool { return true }

func TestEventsFollowAHost(t *testing.T) {
	s := start(t)
	await, ended := s.follow()
	if e := await("there are no hosts", anything); e.Hosts == nil || len(e.Hosts) > 0 {
		t.Fatalf("first came %+v", e)
	}
	if e := await("there is a cluster", anything); e.Cluster == nil {
		t.Fatalf("second came %+v", e)
	}
	m := s.NewMachine()
	m.Hardware.System.Serial = "a\n\nevent: gone\ndata: {}"
	m.Discover()
	await("it is discovered", func(e admin.Event) bool {
		return e.Host != nil && e.Host.State == boot.StateDiscovered && e.Host.Hardware.Serial == m.Hardware.System.Serial
	})
	m.Drop(worker, boot.StatePending)
	await("it is in the cluster", func(e admin.Event) bool { return e.Cluster != nil && len(e.Cluster.Hosts) == 1 })
	m.Boot()
	await("it has its script", func(e admin.Event) bool {
		return e.Entry != nil && e.Entry.Kind == timeline.KindScript && e.Entry.Hostname == "w0" && e.Entry.MAC == m.MAC
	})
	s.Skip(10 * time.Minute)
	await("it is stuck, by time alone", func(e admin.Event) bool { return e.Host != nil && e.Host.Stuck != nil })

	must(t, os.Remove(filepath.Join(s.Dir, "profiles", m.MAC.Dashes()+".yaml")))
	_, err := s.Admin.Forget(t.Context(), m.MAC.String())
	must(t, err)
	await("it is gone", func(e admin.Event) bool { return e.Gone == m.MAC })
	s.Stop()
	if err := <-ended; !errors.Is(err, client.ErrNotRunning) {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestABrokenFileIsAnEvent(t *testing.T) {
	s := start(t)
	await, _ := s.follow()
	none := func(e admin.Event) bool { return e.Problems != nil && len(e.Problems) == 0 }
	await("there is no problem", none)
	s.Write("profiles/a.yaml", "mac: 02:00:00:00:01:01\nrole: boss\n")
	e := await("there is one", func(e admin.Event) bool { return e.Problems != nil })
	if len(e.Problems) != 1 || !strings.HasPrefix(e.Problems[0].String(), "profiles/a.yaml:2: role") {
		t.Errorf("got %v", e.Problems)
	}
	s.Write("profiles/a.yaml", "mac: 02:00:00:00:01:01\n")
	await("it is mended", none)
	s.Write("bootd.yaml", "nic: eth1\n")
	await("the settings are broken", func(e admin.Event) bool { return len(e.Problems) == 1 && e.Problems[0].File == "bootd.yaml" })
}

func TestTwoNICsBecomeOneRow(t *testing.T) {
	s := start(t)
	first, second := s.NewMachine(), s.NewMachine()
	second.Boot()
	await, _ := s.follow()
	await("the second NIC is a host", func(e admin.Event) bool { return len(e.Hosts) == 1 })
	first.Hardware.Interfaces = append(first.Hardware.Interfaces, inventory.Interface{MAC: second.MAC.String()})
	first.Discover()
	await("the second NIC is no host", func(e admin.Event) bool { return e.Gone == second.MAC })
}

func TestDownloadProgress(t *testing.T) {
	const size = 1 << 30
	s := start(t)
	m := s.NewMachine()
	url := regexp.MustCompile(`http://\S+/assets/\S+`).FindString(m.Boot())
	must(t, os.Truncate(filepath.Join(s.Dir, strings.TrimPrefix(url, s.URL)), size))
	await, _ := s.follow()
	body, sent := m.Fetch(url), int64(0)
	for range 2 {
		_, err := io.CopyN(io.Discard, body, 64<<20)
		must(t, err)
		sent += 64 << 20
		e := await("more has been sent", func(e admin.Event) bool {
			return e.Host != nil && e.Host.Download != nil && e.Host.Download.SentBytes >= sent
		})
		if d := e.Host.Download; d.File != filepath.Base(url) || d.SizeBytes != size || d.SentBytes > size/2 {
			t.Errorf("after %d bytes: %+v", sent, d)
		}
	}
	must(t, body.Close())
	await("the download is over", func(e admin.Event) bool { return e.Host != nil && e.Host.Download == nil })
}

// There are more of them than one look at the fleet takes in.
func TestAThousandMachinesGetStuck(t *testing.T) {
	s := start(t)
	await, _ := s.follow()
	await("it has begun", anything)
	for range 1000 {
		s.NewMachine().Boot()
	}
	entries, stuck := 0, map[boot.MAC]bool{}
	await("each has its script", func(e admin.Event) bool {
		if e.Entry != nil {
			entries++
		}
		return entries == 1000
	})
	s.Skip(10 * time.Minute)
	await("each is stuck", func(e admin.Event) bool {
		if e.Host != nil && e.Host.Stuck != nil {
			stuck[e.Host.MAC] = true
		}
		return len(stuck) == 1000
	})
}

func TestListenersAreBounded(t *testing.T) {
	s := start(t)
	var open []*http.Response
	for range 64 {
		open = append(open, s.open("GET /api/v1/events", "")) //nolint:bodyclose // open closes it when the test ends
	}
	has(t, s.expect(503, "GET /api/v1/events", "").body, "64 listeners")
	// The socket has slots of its own.
	if err := s.Admin.Events(t.Context(), func(admin.Event) error { return context.Canceled }); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	for _, resp := range open {
		must(t, resp.Body.Close())
	}
	s.Eventually("nobody listens", func() bool {
		return strings.Contains(s.expect(200, "GET /metrics", "").body, "bootd_event_listeners 0")
	})
	await, _ := s.follow()
	await("the stream starts afresh", func(e admin.Event) bool { return e.Cluster != nil && e.Cluster.Phase == cluster.PhaseInventory })
}
