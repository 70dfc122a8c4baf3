package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

const (
	// unacknowledgedKey, in meta, lists the consents whose commit may have been reported
	// as failed. No other box takes those for granted.
	unacknowledgedKey = "unacknowledged"
	// everyConsent, in that list, means that no box takes any for granted, even with a marker.
	everyConsent = "*"
	// followRest times the cost of loading a standby's tables is the least wait for the
	// next load, which bounds its share of a core on a site of any size.
	followRest = 10
)

// ErrStandby means that the store works, and that this box is not the one that writes it.
var ErrStandby = errors.New("this box is a standby")

// Shared is a [Backend] of several boxes, of which one at a time may write. On
// any other, Load and Commit give [ErrStandby], and Load keeps a copy up to date.
type Shared interface {
	Backend
	// HasNews reports whether the records have changed since the last Copy.
	HasNews() bool
	// Copy gives the records as they were last seen.
	Copy() Records
	// Witnessed reports whether this box has lately seen another write the store, which
	// is then no old copy.
	Witnessed() bool
}

func isFault(down error) bool { return down != nil && !errors.Is(down, ErrStandby) }

// Fault is Down, but gives nil on a standby.
func (s *Store) Fault() error {
	if down := s.Down(); isFault(down) {
		return down
	}
	return nil
}

// Passive reports whether this box has not taken the shared store. It stays false on an
// active box that loses etcd, so call Fence before acting.
func (s *Store) Passive() bool { return s.shared != nil && s.health.Load().key == nil }

// Fence gives nil if no other box has taken over. Call it before an act that is no write.
func (s *Store) Fence(ctx context.Context) error {
	if s.shared == nil {
		return nil
	}
	return s.Update(ctx, func(*Tx) error { return nil })
}

// IsShared reports whether several boxes may use the store.
func (s *Store) IsShared() bool { return s.shared != nil }

// isDueToFollow reports whether a standby is to load its tables again.
func (s *Store) isDueToFollow(down error) bool {
	return errors.Is(down, ErrStandby) && s.shared.HasNews() && time.Now().After(s.followAfter)
}

func (s *Store) restAfter(start time.Time) {
	s.followAfter = time.Now().Add(followRest * time.Since(start))
}

// stands tells which stored consents are still good: those with a marker on this box, and
// those that another box has acknowledged in a store that was seen at work.
func (s *Store) stands(records Records) func(c consent, marked bool) bool {
	if s.shared == nil {
		return func(_ consent, marked bool) bool { return marked }
	}
	witnessed := s.shared.Witnessed()
	var unacknowledged map[consent]bool
	_ = json.Unmarshal(records[meta][unacknowledgedKey], &unacknowledged) // As a rule there is no list.
	return func(c consent, marked bool) bool {
		return !unacknowledged[everyConsent] && (marked || witnessed && !unacknowledged[c])
	}
}

// DoubtAll marks records that are to replace a shared store. A box may still have the
// marker of a consent in them that has since ended on another box.
func (r Records) DoubtAll() {
	r.set(meta, unacknowledgedKey, json.RawMessage(`{"`+everyConsent+`":true}`))
}

// commitShared adds consents in two commits. A commit whose answer is lost may have been
// stored, and the box may be gone before it can undo that.
func (s *Store) commitShared(records Records, fresh []consent) error {
	if len(records) == 0 {
		return s.shared.Commit(records)
	}
	if len(fresh) == 0 {
		records.set(meta, unacknowledgedKey, nil)
		return s.shared.Commit(records)
	}
	list := map[consent]bool{}
	for _, c := range fresh {
		list[c] = true
	}
	data, _ := json.Marshal(list) // Any such map encodes.
	records.set(meta, unacknowledgedKey, data)
	if err := s.shared.Commit(records); err != nil {
		return err
	}
	// The change is stored. If this fails, another box only asks to have the consents confirmed.
	_ = s.shared.Commit(Records{meta: {unacknowledgedKey: nil}})
	return nil
}
