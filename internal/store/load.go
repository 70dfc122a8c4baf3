package store

import (
	"fmt"
	"time"
)

// load gives the backend's records to the tables, in place of what they have. It
// reports whether it did, which a standby does in spite of its error.
func (s *Store) load() (loaded bool, err error) {
	records, key, down := s.opts.Backend.Load()
	switch {
	case down == nil:
		err = s.take(records, key)
	case s.isDueToFollow(down):
		err = s.follow(down)
	default:
		err = down
	}
	if err != nil {
		s.fail(err)
		return false, err
	}
	return true, down
}

// take makes this box the writer of the records.
func (s *Store) take(records Records, key []byte) error {
	records, isNew := s.orRecoveryCopy(records)
	values, err := s.decode(records)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markers.noteWithdrawn(consentsIn(s.pending.values))
	doubted, err := s.markers.review(s.opts.Dir, consentsIn(values), s.stands(records))
	if err != nil {
		return err
	}
	s.startAfresh(values)
	if isNew {
		s.pending.values.putAll(values)
	}
	s.apply(values, records, doubted)
	s.setHealth(key, nil)
	return nil
}

// follow loads a standby's copy.
func (s *Store) follow(standby error) error {
	defer s.restAfter(time.Now())
	records, _ := s.orRecoveryCopy(s.shared.Copy())
	values, err := s.decode(records)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markers.noteWithdrawn(consentsIn(s.pending.values))
	if err := s.markers.forgetEnded(s.opts.Dir, consentsIn(values)); err != nil {
		return err
	}
	s.startAfresh(values)
	s.apply(values, records, nil)
	s.setHealth(nil, standby)
	return nil
}

// orRecoveryCopy takes a database without a commit to be new. It may stand in for a lost one.
func (s *Store) orRecoveryCopy(records Records) (_ Records, isNew bool) {
	if records[meta][writtenKey] == nil {
		return s.recovery.read(), true
	}
	return records, false
}

// startAfresh drops what was queued, as that rests on the recovery copy or on a standby's.
// It is called with s.mu held.
func (s *Store) startAfresh(values tableValues) {
	s.recovery.replace(values)
	s.pending.finish(s.Down())
	s.pending = s.newCommit()
}

func (s *Store) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setHealth(nil, err)
}

func (s *Store) loadRecoveryCopy() {
	records := s.recovery.read()
	loaded, _ := s.decode(records) // A damaged copy is no worse than none.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apply(loaded, records, nil)
}

func (s *Store) decode(records Records) (tableValues, error) {
	loaded := tableValues{}
	for _, t := range s.tables {
		for key, data := range records[t.bucket()] {
			value, err := t.decode(data)
			if err != nil {
				return nil, fmt.Errorf("record %q in %s is damaged: %w: restore %s from a backup, or remove the database and %s", key, t.bucket(), err, s.opts.Dir, recoveryFile)
			}
			loaded.put(t, key, value)
		}
	}
	return loaded, nil
}

// apply is called with s.mu held.
func (s *Store) apply(loaded tableValues, records Records, doubted map[consent]bool) {
	tx := &Tx{commit: s.pending}
	_ = tx.LastCommit.UnmarshalText(records[meta][writtenKey]) // A new store has none.
	for _, t := range s.tables {
		t.load(tx, loaded[t], doubted)
	}
}
