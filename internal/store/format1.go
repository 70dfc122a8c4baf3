package store

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/bootd/bootd/boot"
)

// Format 1 kept these beside the database. The last held the markers of orders,
// which prove nothing there.
const (
	installedFile = "installed.json"
	poolsFile     = "pools.json"
	contestedFile = "last-good/contested.json"
	ordersDir     = "orders"
)

// format1Buckets are the buckets that format 1 has.
var format1Buckets = []Bucket{meta, Hosts, InstallNumbers, Timelines, Leases, Milestones}

// upgrade converts a database of format 1.
func upgrade(e *edit, dir string) error {
	if err := e.tx.DeleteBucket([]byte("witnesses")); err != nil {
		return err
	}
	if err := createBuckets(e.tx); err != nil {
		return err
	}
	for key, value := range readFormat1Files(dir)[Allocations] {
		if err := e.put(Allocations, key, value); err != nil {
			return err
		}
	}
	return e.put(meta, versionKey, []byte(strconv.Itoa(FormatVersion)))
}

// readFormat1Files gives what those files hold as records of format 2. A file
// that cannot be read gives none.
func readFormat1Files(dir string) Records {
	type object = map[string]any
	records := Records{}
	add := func(bucket Bucket, key string, record any) {
		data, _ := json.Marshal(record) // It was decoded from JSON.
		records.set(bucket, key, data)
	}
	read := func(name string, into any) {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		_ = json.Unmarshal(data, into)
	}

	var installed struct {
		Hosts []struct {
			MACs    []boot.MAC
			Number  uint32
			Install object
		}
		Milestones object
	}
	read(installedFile, &installed)
	for key, at := range installed.Milestones {
		add(Milestones, key, at)
	}
	for _, h := range installed.Hosts {
		if len(h.MACs) > 0 {
			id := h.MACs[0].Dashes()
			add(Hosts, id, object{"id": id, "macs": h.MACs, "number": h.Number, "installed": h.Install, "reused_install": h.Install["id"]})
		}
	}

	var contests []struct {
		Claim struct{ Key, Value string }
		Owner boot.MAC
	}
	read(contestedFile, &contests)
	won := map[boot.MAC]object{}
	for _, c := range contests {
		if won[c.Owner] == nil {
			won[c.Owner] = object{"state": "reserved", "macs": []boot.MAC{c.Owner}}
		}
		won[c.Owner][c.Claim.Key] = c.Claim.Value
		add(Allocations, "reserved/"+c.Owner.Dashes(), won[c.Owner])
	}

	// These come last, as a machine has one reservation, and its pool's number matters more.
	var pools struct {
		Seats []struct {
			Stem, Hostname string
			MACs           []boot.MAC
			Heir           boot.MAC
			Number         int
			IP             netip.Addr
			Left           time.Time
		}
	}
	read(poolsFile, &pools)
	for _, seat := range pools.Seats {
		if len(seat.MACs) == 0 {
			continue
		}
		key := "reserved/" + seat.MACs[0].Dashes()
		if !seat.Left.IsZero() {
			key = "waiting/" + seat.MACs[0].Dashes() + "/" + seat.Stem
		}
		add(Allocations, key, object{
			"state": "reserved", "pooled": true, "profile": seat.Stem, "macs": seat.MACs, "next_mac": seat.Heir,
			"number": seat.Number, "hostname": seat.Hostname, "ip": seat.IP, "left": seat.Left,
		})
	}
	return records
}

// removeFormat1Files may fail, as nothing reads them beside a recovery copy.
func removeFormat1Files(dir string) {
	for _, name := range []string{installedFile, poolsFile, contestedFile, ordersDir} {
		_ = os.RemoveAll(filepath.Join(dir, name))
	}
}
