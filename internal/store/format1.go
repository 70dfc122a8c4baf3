package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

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

// upgrade replaces the open database, of format 1, with a new file, and opens that.
// The old file has plain configs even in its free pages, so only records are copied.
func (b *Bolt) upgrade() error {
	records := Records{Allocations: readFormat1Files(b.dir)[Allocations]}
	if err := b.db.View(func(tx *bbolt.Tx) error { return readAll(tx, format1Buckets, records) }); err != nil {
		return err
	}
	key, err := LoadKey(b.dir)
	if err != nil {
		return err
	}
	for id, record := range records[Hosts] {
		records[Hosts][id], err = encryptConfig(key, record)
		if err != nil {
			return fmt.Errorf("host %s: %w", id, err)
		}
	}
	// The database may be a link to another disk.
	path, err := filepath.EvalSymlinks(b.path())
	if err != nil {
		return err
	}
	if err := errors.Join(create(path, records), b.close()); err != nil {
		return err
	}
	_, err = b.openVerified()
	return err
}

// encryptConfig gives a host's record with the config of its go-ahead encrypted.
func encryptConfig(key []byte, record json.RawMessage) (json.RawMessage, error) {
	var plain struct{ Write struct{ Config []byte } }
	if err := json.Unmarshal(record, &plain); err != nil || plain.Write.Config == nil {
		return record, err
	}
	// The record has just been decoded, so none of this can fail.
	var host, write map[string]json.RawMessage
	_ = json.Unmarshal(record, &host)
	_ = json.Unmarshal(host["write"], &write)
	write["config"], _ = json.Marshal(Encrypt(key, plain.Write.Config))
	host["write"], _ = json.Marshal(write)
	return json.Marshal(host)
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
