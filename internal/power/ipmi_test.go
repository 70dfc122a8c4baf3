package power

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	ipmibmc "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/hal"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/server"
	"github.com/bougou/go-ipmi/pkg/types"
)

func serveIPMI(t *testing.T, socket net.PacketConn, suite types.CipherSuiteID) (hal.HAL, *ipmibmc.BMC) {
	t.Cleanup(func() { socket.Close() })
	hardware := mock.New()
	controller := ipmibmc.New(ipmibmc.DeviceInfo{}, [16]byte{1}, hardware, ipmibmc.WithCipherSuites([]types.CipherSuiteID{suite}))
	user, err := controller.Users.Add(2, login.Username)
	must(t, err)
	user.SetPassword([]byte(login.Password))
	user.Enabled = true
	user.ChannelAccess[1] = ipmibmc.UserChannelAccess{MaxPrivilege: ipmibmc.PrivilegeLevelOperator, Enabled: true}
	go func() { _ = server.NewServer(controller, socket).Serve(t.Context()) }()
	return hardware, controller
}

// truncating cuts the payload of one encrypted answer short, once it has let some pass.
type truncating struct {
	net.PacketConn
	pass   atomic.Int32
	length byte
}

func (c *truncating) WriteTo(p []byte, to net.Addr) (int, error) {
	// IPMI 2.0, table 13-8: the format is at 4, the payload's flags at 5 and its length at 14.
	if p[4] == 6 && p[5]&0x80 != 0 && c.pass.Add(-1) == -1 {
		p = slices.Clone(p[:16+c.length])
		p[5], p[14], p[15] = 0x80, c.length, 0
	}
	return c.PacketConn.WriteTo(p, to)
}

// Each of these lengths makes the library panic in a goroutine of its own.
func TestAnIPMIAnswerThatPanicsFailsOneCall(t *testing.T) {
	for _, length := range []byte{1, 16, 17} {
		// The encrypted answers are to the login's last step, the question and the logout.
		for step, fails := range []bool{true, true, false} {
			socket, err := net.ListenPacket("udp", "127.0.0.1:0")
			must(t, err)
			faulty := &truncating{PacketConn: socket, length: length}
			faulty.pass.Store(int32(step))
			serveIPMI(t, faulty, types.CipherSuiteID17)
			b := bmcAt("ipmi://" + socket.LocalAddr().String())
			_, err = b.Status(t.Context())
			if fails != errors.Is(err, errPanic) || faulty.pass.Load() >= 0 {
				t.Errorf("%d bytes at step %d: got %v", length, step, err)
			}
			_, err = b.Status(t.Context())
			must(t, err)
		}
	}
}

// The library's own server has what ipmi_sim lacks: suite 17, and all the boot flags.
func TestIPMIBootFlagsOnBothSuites(t *testing.T) {
	for _, suite := range []types.CipherSuiteID{17, 3} {
		socket, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(t, err)
		hardware, controller := serveIPMI(t, socket, suite)

		for _, uefi := range []bool{true, false} {
			must(t, bmcAt("ipmi://"+socket.LocalAddr().String()).Restart(t.Context(), Boot{Network: true, UEFI: uefi}))
			flags, err := hardware.Chassis().GetBootFlags(t.Context())
			must(t, err)
			// IPMI 2.0, table 28-14: valid, not persistent, EFI; then force PXE.
			want := map[bool]string{true: "\xa0\x04\x00\x00\x00", false: "\x80\x04\x00\x00\x00"}[uefi]
			if got := flags.Pack(); string(got) != want {
				t.Errorf("suite %d, UEFI %v: the flags are %x, want %x", suite, uefi, got, want)
			}
		}
		if open := controller.Sessions.Count(); open != 0 {
			t.Errorf("suite %d: %d sessions were left open", suite, open)
		}
	}
}

func TestIPMIErrors(t *testing.T) {
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	b := bmcAt("ipmi://" + silent.LocalAddr().String())
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantError(t, b.Restart(ctx, Boot{}), "no answer in time", "IPMI over LAN")
	b.Password = secret("s3cret, and 21 bytes.")
	wantError(t, b.Restart(t.Context(), Boot{}), "20 for a password")
}

// The library's server refuses Get System GUID, and has no FRU.
func TestAnIPMIBMCWithNoIdentityStillWorks(t *testing.T) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	serveIPMI(t, socket, types.CipherSuiteID17)
	b := bmcAt("ipmi://" + socket.LocalAddr().String())
	var shown []Identity
	b.Verify = func(id Identity) (bool, error) {
		shown = append(shown, id)
		return false, nil
	}
	must(t, b.Restart(t.Context(), Boot{}))
	if !slices.Equal(shown, []Identity{{}}) {
		t.Errorf("it showed %+v", shown)
	}
}
