package power

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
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
	socket *screenedSocket
}

// screenedSocket is the socket that the library gets. It stays ours to close.
type screenedSocket struct {
	net.Conn
	client *ipmi.Client
	// sent, unless it is nil, has the datagrams that must not go out again.
	sent atomic.Pointer[sync.Map]
}

func (s *screenedSocket) Dial(string, string) (net.Conn, error) { return s, nil }

// Write holds back the library's repeats of a request that must not be carried out
// twice. The library still waits as long for the answer.
func (s *screenedSocket) Write(p []byte) (int, error) {
	if sent := s.sent.Load(); sent != nil {
		if _, again := sent.LoadOrStore(string(p), true); again {
			return len(p), nil
		}
	}
	return s.Conn.Write(p)
}

// Read gives an error in place of a datagram that makes the library panic, such as
// an encrypted one that is too short. The library parses datagrams in goroutines of
// its own, where nobody can recover, so each is parsed here first. It is parsed as
// the answer to a keepalive, which is the one that those goroutines read in full.
func (s *screenedSocket) Read(p []byte) (int, error) {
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
	screened := &screenedSocket{Conn: socket, client: client}
	if err == nil {
		client.WithUDPProxy(screened).WithCipherSuiteID(suite).
			WithMaxPrivilegeLevel(types.PrivilegeLevelOperator).WithTimeout(ipmiRetryInterval).WithRetry(3)
		err = catchPanic(func() error { return client.Connect(ctx) })
	}
	if err != nil {
		socket.Close()
		return nil, explainIPMI(err)
	}
	return ipmiSession{client, screened}, nil
}

// close logs out even after a cancel, as a BMC has room for few sessions.
func (s ipmiSession) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ipmiRetryInterval)
	defer cancel()
	// The BMC drops an idle session by itself.
	_ = catchPanic(func() error { return s.client.Close(ctx) })
	s.socket.Close()
}

func (s ipmiSession) state(ctx context.Context) (now state, err error) {
	err = retry(ctx, maxAttempts, func() error {
		status, err := s.client.GetChassisStatus(ctx)
		if err == nil && status.PowerIsOn {
			now = stateOn
		}
		return busyIPMI(err)
	})
	return now, explainIPMI(err)
}

// control gives errResetType for one that the BMC does not have.
func (s ipmiSession) control(ctx context.Context, control chassis.ChassisControl) error {
	err := retry(ctx, maxAttempts, func() error {
		_, err := s.client.ChassisControl(ctx, control)
		return busyIPMI(err)
	})
	const invalidDataField = 0xcc
	_, refused := types.IsResponseError(err)
	switch {
	case refusedWith(err, invalidDataField):
		return fmt.Errorf("%w %d: update the BMC's firmware, or use redfish://", errResetType, control)
	case unanswered(err):
		return unconfirmed(noAnswer)
	case err != nil && !refused:
		return unconfirmed("its answer makes no sense")
	}
	return explainIPMI(err)
}

// shutdown is optional in IPMI 2.0, section 28.3.
func (s ipmiSession) shutdown(ctx context.Context) error {
	err := s.control(ctx, chassis.ChassisControlSoftShutdown)
	if errors.Is(err, errResetType) {
		return ErrNoShutdown
	}
	return err
}

func (s ipmiSession) switchTo(ctx context.Context, on bool) error {
	if on {
		return s.control(ctx, chassis.ChassisControlPowerUp)
	}
	return s.control(ctx, chassis.ChassisControlPowerDown)
}

// reset is sent once, as it may be the answer that was lost and not the request.
func (s ipmiSession) reset(ctx context.Context) error {
	s.socket.sent.Store(new(sync.Map))
	defer s.socket.sent.Store(nil)
	return s.control(ctx, chassis.ChassisControlHardReset)
}

// bootFromNetworkOnce must name the mode, since the flags have no "as before":
// without the EFI bit, some firmware switches to legacy boot. The BMC forgets
// the flags unless a restart follows within 60 s (IPMI 2.0, section 28.12).
func (s ipmiSession) bootFromNetworkOnce(ctx context.Context, next Boot) error {
	const persist = false
	return explainIPMI(retry(ctx, maxAttempts, func() error {
		return busyIPMI(s.client.SetBootDevice(ctx, types.BootDeviceSelectorForcePXE, types.BIOSBootType(next.UEFI), persist))
	}))
}

func refusedWith(err error, code types.CompletionCode) bool {
	refusal, ok := types.IsResponseError(err)
	return ok && refusal.CompletionCode() == code
}

// busyIPMI marks the refusal of a busy BMC as transient.
func busyIPMI(err error) error {
	if refusedWith(err, types.CodeNodeBusy) {
		return transient{err}
	}
	return err
}

// unanswered also goes by the text, as the library does not export its own error for a timeout.
func unanswered(err error) bool {
	return err != nil && (errors.As(err, new(net.Error)) || errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "deadline"))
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
