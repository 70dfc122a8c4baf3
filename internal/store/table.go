package store

import (
	"encoding/json"
)

// Table is a bucket of records of one type, with one owner. Its functions are
// called inside a transaction unless they say otherwise, and all but Load may be nil.
type Table[V any] struct {
	Bucket Bucket
	// Load puts the stored records in place of all that the owner has. It is called
	// when the store opens or could be read at last, at each change that a standby sees,
	// and at each takeover. It must reset whatever is derived from the records.
	Load func(tx *Tx, records map[string]V)
	// BeforeCommit may add to a commit. It is called at least once a second.
	BeforeCommit func(*Tx)
	// Recover gives the part of a record that goes into the recovery copy, if any.
	// It may be called at any time.
	Recover func(V) (V, bool)
	// Consents gives the IDs of a record's permissions to destroy data, which no
	// old copy of the store may bring back. It may be called at any time. Before
	// Load, Doubt takes away each one that may have come from such a copy.
	Consents func(V) []string
	Doubt    func(record V, consent string) V
}

// Declare adds a table to a store that is not open yet. Tables are loaded in the
// order in which they were declared.
func Declare[V any](s *Store, t Table[V]) *Table[V] {
	s.tables = append(s.tables, &t)
	return &t
}

// Put writes a record. It is encoded later, so nothing that it refers to may change.
func (t *Table[V]) Put(tx *Tx, key string, record V) { tx.commit.values.put(t, key, record) }

// Delete removes a record, if there is one.
func (t *Table[V]) Delete(tx *Tx, key string) { tx.commit.values.put(t, key, nil) }

// table is a Table of any type. Its methods take that type's values, or nil.
type table interface {
	bucket() Bucket
	decode(json.RawMessage) (any, error)
	load(tx *Tx, values map[string]any, doubted map[consent]bool)
	beforeCommit(*Tx)
	recoverable(value any) (any, bool)
	// consents is false for a table that never has any.
	consents(key string, value any) ([]consent, bool)
}

// tableValues has decoded records by table and key. In a commit, nil deletes.
type tableValues map[table]map[string]any

func (v tableValues) put(t table, key string, value any) {
	if v[t] == nil {
		v[t] = map[string]any{}
	}
	v[t][key] = value
}

func (v tableValues) putAll(from tableValues) {
	for t, values := range from {
		for key, value := range values {
			v.put(t, key, value)
		}
	}
}

func (t *Table[V]) bucket() Bucket { return t.Bucket }

func (t *Table[V]) decode(data json.RawMessage) (any, error) {
	var record V
	err := json.Unmarshal(data, &record)
	return record, err
}

// load gives the owner its records, less the doubted consents.
func (t *Table[V]) load(tx *Tx, values map[string]any, doubted map[consent]bool) {
	records := make(map[string]V, len(values))
	for key, value := range values {
		records[key] = value.(V)
		if t.Consents == nil {
			continue
		}
		for _, id := range t.Consents(records[key]) {
			if doubted[consentOf(recordID{t.Bucket, key}, id)] {
				records[key] = t.Doubt(records[key], id)
				t.Put(tx, key, records[key])
			}
		}
	}
	t.Load(tx, records)
}

func (t *Table[V]) beforeCommit(tx *Tx) {
	if t.BeforeCommit != nil {
		t.BeforeCommit(tx)
	}
}

func (t *Table[V]) recoverable(value any) (any, bool) {
	if t.Recover == nil || value == nil {
		return nil, false
	}
	return t.Recover(value.(V))
}

func (t *Table[V]) consents(key string, value any) (all []consent, has bool) {
	if t.Consents == nil || value == nil {
		return nil, t.Consents != nil
	}
	for _, id := range t.Consents(value.(V)) {
		all = append(all, consentOf(recordID{t.Bucket, key}, id))
	}
	return all, true
}
