package power

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	ipmi "github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/app"
	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"
)

// The limits of IPMI 2.0, sections 22.28 and 22.30.
const maxIPMIUser, maxIPMIPassword = 16, 20

const ipmiRetryInterval = 2 * time.Second

type ipmiSession struct {
	client *ipmi.Client
	socket net.Conn
}

// screenedSocket is the socket that the library gets. It stays ours to close.
type screenedSocket struct {
	net.Conn
	client *ipmi.Client
}

func (s screenedSocket) Dial(string, string) (net.Conn, error) { return s, nil }

// Read gives an error in place of a datagram that makes the library panic, such as
// an encrypted one that is too short. The library parses datagrams in goroutines of
// its own, where nobody can recover, so each is parsed here first. It is parsed as
// the answer to a keepalive, which is the one that those goroutines read in full.
func (s screenedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if err != nil {
		return 0, err
	}
	return n, catchPanic(func() error {
		_ = s.client.ParseRmcpResponse(context.Background(), bytes.Clone(p[:n]), types.CommandGetSessionInfo, new(app.GetSessionInfoResponse))
		return nil
	})
}

func openIPMI(ctx context.Context, b BMC, address string) (controller, error) {
	if len(b.Username) > maxIPMIUser || len(b.Password.reveal()) > maxIPMIPassword {
		return nil, fmt.Errorf("IPMI allows %d bytes for a username and %d for a password: shorten them, or use redfish://", maxIPMIUser, maxIPMIPassword)
	}
	// New BMCs have only suite 17 (SHA-256), and old ones only 3 (SHA-1). Some
	// refuse a suite by silence. A wrong password is not tried twice, as BMCs
	// lock an account after a few failures.
	s, err := loginIPMI(ctx, b, address, types.CipherSuiteID17)
	if err != nil && !errors.Is(err, errLogin) && !errors.Is(err, errPanic) {
		s, err = loginIPMI(ctx, b, address, types.CipherSuiteID3)
	}
	return s, err
}

func loginIPMI(ctx context.Context, b BMC, address string, suite types.CipherSuiteID) (controller, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return nil, explainIPMI(err)
	}
	client, err := ipmi.NewClient("", 0, b.Username, b.Password.reveal())
	if err == nil {
		client.WithUDPProxy(screenedSocket{socket, client}).WithCipherSuiteID(suite).
			WithMaxPrivilegeLevel(types.PrivilegeLevelOperator).WithTimeout(ipmiRetryInterval).WithRetry(3)
		err = catchPanic(func() error { return client.Connect(ctx) })
	}
	if err != nil {
		socket.Close()
		return nil, explainIPMI(err)
	}
	return ipmiSession{client, socket}, nil
}

// close logs out even after a cancel, as a BMC has room for few sessions.
func (s ipmiSession) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ipmiRetryInterval)
	defer cancel()
	// The BMC drops an idle session by itself.
	_ = catchPanic(func() error { return s.client.Close(ctx) })
	s.socket.Close()
}

func (s ipmiSession) state(ctx context.Context) (state, error) {
	status, err := s.client.GetChassisStatus(ctx)
	if err == nil && status.PowerIsOn {
		return stateOn, nil
	}
	return stateOff, explainIPMI(err)
}

// shutdown is optional in IPMI 2.0, section 28.3.
func (s ipmiSession) shutdown(ctx context.Context) error {
	_, err := s.client.ChassisControl(ctx, chassis.ChassisControlSoftShutdown)
	const invalidDataField = 0xcc
	if refusal, ok := types.IsResponseError(err); ok && refusal.CompletionCode() == invalidDataField {
		return ErrNoShutdown
	}
	return explainIPMI(err)
}

func (s ipmiSession) switchTo(ctx context.Context, on bool) error {
	control := chassis.ChassisControlPowerDown
	if on {
		control = chassis.ChassisControlPowerUp
	}
	_, err := s.client.ChassisControl(ctx, control)
	return explainIPMI(err)
}

func (s ipmiSession) reset(ctx context.Context) error {
	_, err := s.client.ChassisControl(ctx, chassis.ChassisControlHardReset)
	return explainIPMI(err)
}

// bootFromNetworkOnce must name the mode, since the flags have no "as before":
// without the EFI bit, some firmware switches to legacy boot. The BMC forgets
// the flags unless a restart follows within 60 s (IPMI 2.0, section 28.12).
func (s ipmiSession) bootFromNetworkOnce(ctx context.Context, uefi bool) error {
	const persist = false
	return explainIPMI(s.client.SetBootDevice(ctx, types.BootDeviceSelectorForcePXE, types.BIOSBootType(uefi), persist))
}

func explainIPMI(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := types.IsResponseError(err); ok {
		if refusal.CompletionCode() == types.CodeInsufficientPrivilege {
			return errPrivilege
		}
		return fmt.Errorf("it refused the command (%s): try again, or look in the BMC's log", oneLine(refusal.Error()))
	}
	// The library keeps only the text of what went wrong in a login.
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	status := func(code types.RmcpStatusCode) bool { return says(types.NewRmcpStatusError(code).Error()) }
	cause := oneLine(unreachable(err))
	switch {
	case says(errPanic.Error()):
		return errPanic
	case says(ipmi.ErrRAKPAuthentication.Error()), status(types.RmcpStatusCodeUnauthorizedName), status(types.RmcpStatusCodeInvalidIntegrityCheckValue):
		return errLogin
	case status(types.RmcpStatusCodeInvalidRole), status(types.RmcpStatusCodeUnauthorizedRoleOfPriLevel):
		return errPrivilege
	case status(types.RmcpStatusCodeNoResToCreateSess), status(types.RmcpStatusCodeNoResToCreateSessAtRole):
		return errors.New("it has no room for another session: try again in a minute")
	case says("RMCP+ status"):
		return fmt.Errorf("it refused the session (%s): check that the BMC allows cipher suite 17 or 3", cause)
	case says("deadline"), says("timed out"):
		cause = noAnswer
	}
	return fmt.Errorf("%s: check the address, and that IPMI over LAN is on in the BMC", cause)
}
