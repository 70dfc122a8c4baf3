package lldp

import (
	"sync"
	"time"

	"github.com/bootd/bootd/inventory"
)

// Table holds one neighbour for each NIC. The zero value is ready.
type Table struct {
	mu    sync.Mutex
	heard map[string]record
	err   error
}

type record struct {
	announcement
	expires time.Time
}

// Neighbour is zero for a NIC that has heard nothing that still holds.
func (t *Table) Neighbour(nic string, now time.Time) inventory.Neighbour {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.heard[nic]; now.Before(r.expires) {
		return r.Neighbour
	}
	return inventory.Neighbour{}
}

// Err says why announcements may go unheard at present.
func (t *Table) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

// hear keeps to the first sender for as long as it announces itself. Behind a
// switch that passes LLDP on there are many, and the inventory must not flap.
func (t *Table) hear(nic string, payload []byte, now time.Time) {
	a, ok := parse(payload)
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.heard[nic]; !ok || old.sender != a.sender && now.Before(old.expires) {
		return
	}
	if t.heard == nil {
		t.heard = map[string]record{}
	}
	t.heard[nic] = record{a, now.Add(a.ttl)}
}

func (t *Table) forget(nic string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.heard, nic)
}

func (t *Table) setErr(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = err
}
