package power

import (
	"context"
	"errors"
	"time"
)

// maxAttempts makes the pauses add up to about 30 s, which is what openstack/sushy
// allows a busy iDRAC.
const maxAttempts = 8

// firstPause doubles with each attempt. Only tests change it.
var firstPause = 250 * time.Millisecond

// transient is an error after which the same request is safe, and may work.
type transient struct{ error }

func (e transient) Unwrap() error { return e.error }

// Unconfirmed is the error of a request that may have switched or reset the
// machine. To try again, in any way, could restart it twice.
type Unconfirmed struct{ error }

func (e Unconfirmed) Unwrap() error { return e.error }

func unconfirmed(cause string) error {
	return Unconfirmed{errors.New("the request may have been carried out, but it did not confirm that (" + cause +
		"): see on the console or in `bootd events` whether the machine has restarted or stopped, before you try again")}
}

// retry repeats a call while its error is transient. When the attempts or ctx run
// out it gives the last cause, which is then no longer transient.
func retry(ctx context.Context, attempts int, call func() error) error {
	for attempt := 1; ; attempt++ {
		err := call()
		again, ok := errors.AsType[transient](err)
		if !ok {
			return err
		}
		if attempt == attempts {
			return again.error
		}
		select {
		case <-ctx.Done():
			return again.error
		case <-time.After(firstPause << (attempt - 1)):
		}
	}
}
