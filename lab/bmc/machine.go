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

// A Graceful machine decides what to do when its power button is pressed. Any
// other goes off at once.
type Graceful interface {
	// Shutdown is called only while it is on, and need not wait until it is off.
	Shutdown() error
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

func (c *chassis) shutdown() error {
	if machine, ok := c.Machine.(Graceful); ok && c.IsOn() {
		return machine.Shutdown()
	}
	return c.switchTo(false)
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

// Shutdown records "shutdown", after which it is off.
func (r *Recorder) Shutdown() error { return r.record("shutdown") }

// IsOn goes by the last event.
func (r *Recorder) IsOn() bool {
	events := r.Events()
	return len(events) > 0 && !slices.Contains([]string{"off", "shutdown"}, events[len(events)-1])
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
