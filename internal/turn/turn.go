// Package turn keeps bulk work from starving the rest of the process. Go has no
// priorities, so a DHCP reply waits behind every goroutine that is ready to run:
// with thousands of downloads, for longer than firmware waits.
package turn

import (
	"runtime"
	"time"
)

// longest is how long a turn may last. Then it passes on, so that a read which
// blocks on its disk stops nobody else.
const longest = 100 * time.Millisecond

var (
	// HTTP is for downloads, and for making Ignition configs, which go ahead. So machines
	// cannot finish downloading faster than they get their configs, and pile up in memory.
	HTTP = newQueue(runtime.GOMAXPROCS(0))
	// TFTP is apart, as a loader needs many short turns, and firmware is impatient.
	TFTP = newQueue(runtime.GOMAXPROCS(0))
)

// A Queue lets a few goroutines work at once, in the order of their arrival.
type Queue struct {
	// running has a value for each turn that is being taken.
	running chan struct{}
	// front has a value for the one caller of Take that is next.
	front chan struct{}
}

func newQueue(atOnce int) Queue {
	return Queue{running: make(chan struct{}, atOnce), front: make(chan struct{}, 1)}
}

// Take waits for a turn. The caller must call end, and must not wait for a client
// or for the store before that.
func (q Queue) Take() (end func()) {
	q.front <- struct{}{}
	defer func() { <-q.front }()
	return q.TakeAhead()
}

// TakeAhead is Take, but passes all callers of Take except the first.
func (q Queue) TakeAhead() (end func()) {
	q.running <- struct{}{}
	overdue := time.AfterFunc(longest, q.pass)
	return func() {
		if overdue.Stop() {
			q.pass()
		}
	}
}

func (q Queue) pass() { <-q.running }
