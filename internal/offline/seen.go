package offline

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/store"
	"github.com/bootd/bootd/internal/timeline"
)

// Seen gives the MACs of the machines that the site in dir has heard from.
func Seen(dir string) (map[boot.MAC]bool, error) {
	records, err := readHosts(dir)
	if err != nil {
		return nil, err
	}
	seen := map[boot.MAC]bool{}
	for id, record := range records[store.Hosts] {
		var h host.Host
		var entries timeline.Entries
		err := json.Unmarshal(record, &h)
		if stored := records[store.Timelines][id]; stored != nil && err == nil {
			err = json.Unmarshal(stored, &entries)
		}
		if err != nil {
			return nil, fmt.Errorf("the record of %s is damaged: %w", id, err)
		}
		for _, mac := range h.MACs {
			seen[mac] = h.Inventory != nil || h.Installed != nil || entries.Heard()
		}
	}
	return seen, nil
}

func readHosts(dir string) (store.Records, error) {
	inEtcd, err := findEtcd(dir)
	if err != nil {
		return nil, err
	}
	if inEtcd != nil {
		return inEtcd.Read()
	}
	return store.ReadBolt(filepath.Join(dir, "state"), store.Hosts, store.Timelines)
}
