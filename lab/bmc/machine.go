// Package bmc puts a management controller in front of a lab machine: a
// Redfish stand-in, or OpenIPMI's simulator.
package bmc

import (
	"errors"
	"slices"
	"sync"
)

// A Machine is what a BMC switches. Calls come one at a time, On only while it
// is off and Off only while it is on. They should return within a second or
// two, as an IPMI client then sends its request again.
type Machine interface {
	// On starts the machine, from the network for this boot if so told.
	On(network bool) error
	Off() error
	IsOn() bool
}

// Login is a BMC's one account.
type Login struct{ Username, Password string }

// A chassis is a machine with its boot override.
type chassis struct {
	Machine
	// network holds for one boot.
	network bool
}

func (c *chassis) switchTo(on bool) error {
	switch {
	case on == c.IsOn():
		return nil
	case !on:
		return c.Off()
	}
	network := c.network
	c.network = false
	return c.On(network)
}

func (c *chassis) reset() error {
	if !c.IsOn() {
		return errors.New("the machine is off")
	}
	if err := c.Off(); err != nil {
		return err
	}
	return c.switchTo(true)
}

// A Recorder is a Machine with nothing behind it. It starts switched off.
type Recorder struct {
	mu     sync.Mutex
	events []string
}

// On records "network" or "disk".
func (r *Recorder) On(network bool) error {
	if network {
		return r.record("network")
	}
	return r.record("disk")
}

// Off records "off".
func (r *Recorder) Off() error { return r.record("off") }

// IsOn goes by the last event.
func (r *Recorder) IsOn() bool {
	events := r.Events()
	return len(events) > 0 && events[len(events)-1] != "off"
}

// Events gives all that has happened.
func (r *Recorder) Events() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

func (r *Recorder) record(event string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
	return nil
}
