package store

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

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

	var pools struct{ Seats []object }
	read(poolsFile, &pools)
	for i, seat := range pools.Seats {
		add(Allocations, fmt.Sprintf("pool/%06d", i), object{
			"state": "reserved", "pooled": true, "profile": seat["stem"], "macs": seat["macs"], "next_mac": seat["heir"],
			"number": seat["number"], "hostname": seat["hostname"], "ip": seat["ip"], "left": seat["left"],
		})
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
		add(Allocations, "contested/"+c.Owner.Dashes(), won[c.Owner])
	}
	return records
}

// removeFormat1Files may fail, as nothing reads them beside a recovery copy.
func removeFormat1Files(dir string) {
	for _, name := range []string{installedFile, poolsFile, contestedFile, ordersDir} {
		_ = os.RemoveAll(filepath.Join(dir, name))
	}
}
