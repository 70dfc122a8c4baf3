package power

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
)

// Pin holds the connections to one BMC or SSH server to one key.
type Pin struct {
	report Report

	mu    sync.Mutex
	known string
}

// Report takes the fingerprint that a server has shown to where pins are stored. It
// gives the one that is pinned then, which is "" if this was no time to learn one.
// For any but the pinned one it gives an error, with the cure.
type Report func(shown string) (pinned string, err error)

// NewPin gives a pin for a fingerprint, or with "" one that is still to be learned.
func NewPin(known string, report Report) *Pin { return &Pin{known: known, report: report} }

// Known gives the pinned fingerprint, or "".
func (p *Pin) Known() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.known
}

// notPinned is the fingerprint for which a handshake was broken off.
type notPinned string

func (notPinned) Error() string { return "it does not show the pinned key" }

// pinError is worded for the operator, and needs no advice on the network.
type pinError struct{ error }

func (e pinError) Unwrap() error { return e.error }

// check is for the handshake. It needs no store, so it holds while that is down.
func (p *Pin) check(shown string) error {
	known := p.Known()
	if known != "" && shown != known {
		return notPinned(shown)
	}
	return nil
}

// reportRefusal reports the key that check has refused. It gives any other error
// of a handshake as it is.
func (p *Pin) reportRefusal(err error) error {
	shown, refused := errors.AsType[notPinned](err)
	if !refused {
		return err
	}
	_, err = p.report(string(shown))
	return pinError{fmt.Errorf("%w: %w", shown, cmp.Or(err, errors.New("the pin has just changed: try again")))}
}

// learn reports a key that check has let pass. A first key must be stored before
// it is relied on. The known one is good whatever becomes of the report.
func (p *Pin) learn(shown string) error {
	pinned, err := p.report(shown)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case shown == p.known:
	case err != nil:
		return pinError{fmt.Errorf("its key cannot be pinned: %w", err)}
	default:
		p.known = cmp.Or(p.known, pinned)
	}
	return nil
}
