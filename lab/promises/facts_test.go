package promises

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/core"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam"
	"github.com/bootd/bootd/internal/ipam/lease"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
	"github.com/bootd/bootd/profiles"
	"github.com/bootd/bootd/rootfs"
)

// object is JSON that today's types must not filter.
type object = map[string]any

// observe gives all that today's code makes of a site, but for the advice that
// it words afresh. It starts the appliance.
func (s *server) observe() object {
	facts := object{}
	note := func(name, text string, leftOut ...string) {
		value := decode[any](s.T, text)
		for _, key := range leftOut {
			delete(value.(object), key)
		}
		facts[name] = value
	}

	// Opening the core first converts the store, and doubts its orders.
	s.behindTheWire(func(*core.Core, dhcp.Leases) {})
	database := store.NewBolt(filepath.Join(s.dir, "state"))
	stored, key, err := database.Load()
	s.must(errors.Join(err, database.Close()))
	// Each record goes through today's type, which must not drop any of it.
	for id, h := range records[host.Host](s, stored[store.Hosts]) {
		if h.Write != nil && h.Write.Config != nil {
			h.Write.Config, err = store.Decrypt(key, h.Write.Config)
			s.must(err)
		}
		note("stored host "+id, encode(s.T, h))
	}
	for id, entries := range records[timeline.Entries](s, stored[store.Timelines]) {
		note("stored timeline "+id, encode(s.T, entries))
	}
	storedLeases := records[lease.Lease](s, stored[store.Leases])
	note("stored leases", encode(s.T, storedLeases))
	note("stored retired", encode(s.T, records[uint32](s, stored[store.InstallNumbers])))
	note("stored milestones", encode(s.T, records[time.Time](s, stored[store.Milestones])))
	note("stored allocations", encode(s.T, records[ipam.Allocation](s, stored[store.Allocations])))
	note("stored operations", encode(s.T, records[ops.Operation](s, stored[store.Operations])))
	note("stored downtimes", encode(s.T, records[cluster.Downtime](s, stored[store.Downtimes])))
	note("stored sightings", encode(s.T, records[boot.MAC](s, stored[store.Sightings])))

	s.behindTheWire(func(state *core.Core, leases dhcp.Leases) {
		for _, p := range state.Fleet.Site().Profiles {
			// The frozen sites have `then` under the name that its field had.
			frozen := struct {
				profiles.Profile
				ThenWorker bool
			}{p.Profile, p.Then == boot.RoleWorker}
			// Their JSON is Butane's to spell; the hosts' Ignition shows what it says.
			note("profile "+p.File, encode(s.T, frozen), "Ignition")
		}
		for _, l := range storedLeases {
			if l.MAC.IsUnicast() && l.Expires.After(s.now()) {
				offer, err := leases.Offer(dhcp.Request{MAC: l.MAC, Address: l.Address, Renewing: true})
				s.must(err)
				note("offer to "+l.MAC.String(), encode(s.T, offer))
			}
		}
	})

	s.start()
	note("status", s.ask("/api/v1/status"), "version", "dashboard", "problems")
	note("cluster", s.ask("/api/v1/cluster"), "step", "detail", "hosts")
	var macs, faulty []string
	for _, p := range decode[admin.Status](s.T, s.ask("/api/v1/status")).Problems {
		if !p.Warning {
			faulty = append(faulty, p.File)
		}
	}
	for _, h := range decode[[]admin.Host](s.T, s.ask("/api/v1/hosts")) {
		macs = append(macs, h.MAC.String())
		route := "/api/v1/hosts/" + h.MAC.String()
		// The inventory and the timeline are among what is stored.
		note("host "+h.MAC.String(), s.ask(route), "reason", "reasons", "stuck", "checks", "disk", "warnings", "drift", "problems", "inventory", "timeline")
		if h.Role.Installs() {
			sources := map[string]string{}
			for _, source := range decode[rootfs.Explanation](s.T, s.ask(route+"/ignition")).Sources {
				if source.File != "bootd" {
					sources[source.Part] = source.File
				}
			}
			note("ignition "+h.MAC.String(), encode(s.T, sources))
		}
	}
	note("hosts", encode(s.T, macs))
	note("faulty files", encode(s.T, faulty))
	return facts
}

func records[V any](s *server, stored map[string]json.RawMessage) map[string]V {
	return decode[map[string]V](s.T, encode(s.T, stored))
}

// lost names each recorded value that is gone or has changed. Objects may have
// gained fields, and timelines entries.
func lost(at string, recorded, today any) (faults []string) {
	switch recorded := recorded.(type) {
	case object:
		if today, ok := today.(object); ok {
			for _, key := range slices.Sorted(maps.Keys(recorded)) {
				faults = append(faults, lost(at+"/"+key, recorded[key], today[key])...)
			}
			return faults
		}
	case []any:
		today, ok := today.([]any)
		if ok && (len(today) == len(recorded) || len(today) > len(recorded) && strings.HasPrefix(at, "/stored timeline ")) {
			for i := range recorded {
				faults = append(faults, lost(fmt.Sprint(at, "/", i), recorded[i], today[i])...)
			}
			return faults
		}
	default:
		if recorded == today {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %v, and is %v", at, recorded, today)}
}

func TestWhatCountsAsLost(t *testing.T) {
	recorded := decode[object](t, `{"a":{"n":9007199254740993,"l":[1,2]},"stored timeline x":[1]}`)
	for today, want := range map[string]string{
		`{"a":{"n":9007199254740993,"l":[1,2],"new":1},"stored timeline x":[1,2]}`: "",
		`{"a":{"n":9007199254740992,"l":[1,2]},"stored timeline x":[1]}`:           "/a/n",
		`{"a":{"l":[1,2]},"stored timeline x":[1]}`:                                "/a/n",
		`{"a":{"n":9007199254740993,"l":[1,2,3]},"stored timeline x":[1]}`:         "/a/l",
		`{"a":{"n":9007199254740993,"l":[1,2]},"stored timeline x":[]}`:            "/stored timeline x",
		`{"a":[],"stored timeline x":[1]}`:                                         "/a",
	} {
		if at, _, _ := strings.Cut(strings.Join(lost("", recorded, decode[object](t, today)), "\n"), " was "); at != want {
			t.Errorf("%s has lost %q, want %q", today, at, want)
		}
	}
}
