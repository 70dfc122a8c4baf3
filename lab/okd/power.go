package okd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/mdlayher/packet"
	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/lab/bmc"
)

var (
	errPowerOff = errors.New("switching off")
	// errHalt leaves the power on, so only a BMC or a hand can start the machine again.
	errHalt = errors.New("halted")
)

// power is a machine's switch.
type power struct {
	mu sync.Mutex
	// cut is nil while the machine is off. off is closed once it is.
	cut context.CancelCauseFunc
	off chan struct{}
	// standby ends the NIC's wait for a Wake-on-LAN packet. It may be nil.
	standby  context.CancelFunc
	switched time.Time
}

// PowerOn starts the machine, unless it is on.
func (m *Machine) PowerOn() {
	m.power.mu.Lock()
	defer m.power.mu.Unlock()
	if m.power.cut != nil {
		return
	}
	if m.power.standby != nil {
		m.power.standby()
	}
	c := m.cluster
	ctx, cut := context.WithCancelCause(c.ctx)
	m.power.cut, m.power.off, m.power.switched = cut, make(chan struct{}), time.Now()
	c.running.Go(func() {
		defer cut(nil)
		m.run(ctx, c)
		if err := m.goToStandby(c); err != nil {
			c.stop(faultf("%s: %w", m.serial, err))
		}
	})
}

// PowerOff cuts the power, and returns once the machine is off.
func (m *Machine) PowerOff() {
	m.power.mu.Lock()
	cut, off := m.power.cut, m.power.off
	m.power.mu.Unlock()
	if cut != nil {
		cut(errPowerOff)
		<-off
	}
}

// IsOn reports whether the machine has power.
func (m *Machine) IsOn() bool {
	m.power.mu.Lock()
	defer m.power.mu.Unlock()
	return m.power.cut != nil
}

// Switched gives the time at which the machine last went on or off.
func (m *Machine) Switched() time.Time {
	m.power.mu.Lock()
	defer m.power.mu.Unlock()
	return m.power.switched
}

// goToStandby leaves the NIC with no address, waiting for a Wake-on-LAN packet.
func (m *Machine) goToStandby(c *Cluster) error {
	m.power.mu.Lock()
	defer m.power.mu.Unlock()
	defer close(m.power.off)
	m.power.cut, m.power.switched = nil, time.Now()
	if c.ctx.Err() != nil {
		return nil
	}
	if err := m.onNIC(flush); err != nil {
		return err
	}
	var frames *packet.Conn
	err := m.host.Within(func() error {
		nic, err := net.InterfaceByName("eth0")
		if err == nil {
			frames, err = packet.Listen(nic, packet.Raw, unix.ETH_P_ALL, nil)
		}
		return err
	})
	if err != nil {
		return err
	}
	var waiting context.Context
	waiting, m.power.standby = context.WithCancel(c.ctx)
	context.AfterFunc(waiting, func() { frames.Close() })
	c.running.Go(func() {
		if awaitMagicPacket(frames, m.MAC) {
			c.note("%s: woken by the network", m.serial)
			m.PowerOn()
		}
	})
	return nil
}

// awaitMagicPacket looks anywhere in each frame, as a NIC does. It gives false once frames is closed.
func awaitMagicPacket(frames *packet.Conn, mac net.HardwareAddr) bool {
	magic := append(bytes.Repeat([]byte{0xff}, 6), bytes.Repeat(mac, 16)...)
	frame := make([]byte, 1514)
	for {
		n, _, err := frames.ReadFrom(frame)
		if err != nil {
			return false
		}
		if bytes.Contains(frame[:n], magic) {
			return true
		}
	}
}

// chassis is a machine as its BMC sees it. Every boot is from the network first.
type chassis struct{ *Machine }

func (c chassis) On(bool) error {
	c.PowerOn()
	return nil
}

func (c chassis) Off() error {
	c.PowerOff()
	return nil
}

// AddBMC gives a machine a Redfish BMC at an address of the rack's network. It gives
// the key and value for the machine's profile.
func (r *Rack) AddBMC(m *Machine, address netip.Addr) (string, error) {
	host, err := r.Lab.Host(r.Network, netip.PrefixFrom(address, 24))
	if err != nil {
		return "", err
	}
	listener, err := host.ListenTCP(443)
	if err != nil {
		return "", err
	}
	login := bmc.Login{Username: "admin", Password: "the lab's password"}
	server := bmc.Redfish{Login: login, Machines: []bmc.Machine{chassis{m}}}.Serve(listener)
	context.AfterFunc(r.ctx, server.Close)
	key := fmt.Sprintf("bmc: {address: 'redfish://%s', username: %s, password_file: bmc-password, insecure: true}", address, login.Username)
	return key, r.Bootd.Write("bmc-password", login.Password)
}
