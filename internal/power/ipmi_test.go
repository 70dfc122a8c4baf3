package power

import (
	"context"
	"net"
	"testing"
	"time"

	ipmibmc "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/server"
	"github.com/bougou/go-ipmi/pkg/types"
)

// The library's own server has what ipmi_sim lacks: suite 17, and all the boot flags.
func TestIPMIBootFlagsOnBothSuites(t *testing.T) {
	for _, suite := range []types.CipherSuiteID{17, 3} {
		hardware := mock.New()
		controller := ipmibmc.New(ipmibmc.DeviceInfo{}, [16]byte{1}, hardware, ipmibmc.WithCipherSuites([]types.CipherSuiteID{suite}))
		user, err := controller.Users.Add(2, login.Username)
		must(t, err)
		user.SetPassword([]byte(login.Password))
		user.Enabled = true
		user.ChannelAccess[1] = ipmibmc.UserChannelAccess{MaxPrivilege: ipmibmc.PrivilegeLevelOperator, Enabled: true}
		socket, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(t, err)
		defer socket.Close()
		go func() { _ = server.NewServer(controller, socket).Serve(t.Context()) }()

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
