// Package power switches and restarts machines, through their BMC (Redfish or
// IPMI) or over SSH.
package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

const (
	// callTimeout bounds a whole operation. A busy BMC takes seconds a request.
	callTimeout  = 90 * time.Second
	dialTimeout  = 10 * time.Second
	pollInterval = 500 * time.Millisecond
)

// Boot says how a machine is to come back from a restart.
type Boot struct {
	// Network asks for one PXE boot. The boot order stays as it is.
	Network bool
	// UEFI is the mode that the firmware is in.
	UEFI bool
	// Guessed is true if the machine has never said which mode that is.
	Guessed bool
	// MAC is the NIC to boot from. Only SSH can choose one.
	MAC boot.MAC
	// Entry is the UEFI entry that last led to bootd, or zero. SSH uses it if no
	// entry shows the MAC.
	Entry inventory.BootEntry
}

// BMC is a machine's management controller.
type BMC struct {
	// Address is redfish://HOST[:PORT][/redfish/v1/Systems/ID], which uses
	// HTTPS, the same with redfish+http://, or ipmi://HOST[:PORT].
	Address  string
	Username string
	Password Secret
	// Certificate, unless it is nil, vouches for the TLS certificate in place of a CA.
	Certificate *Pin
	// Verify, unless it is nil, is shown the machine's identity before anything else
	// is asked. It says whether that is a match, and its error ends the call.
	Verify func(Identity) (bool, error) `json:"-"`
}

// Identity is what a BMC says of its machine. Any of it may be empty or a
// placeholder, and the UUID may be in any byte order.
type Identity struct{ UUID, Serial, BoardSerial, SKU string }

// Status is what a BMC says of a machine's power.
type Status struct {
	On bool
	// Verified is true if Verify found a match.
	Verified bool
}

// state is a machine's power.
type state int

const (
	stateOff state = iota
	stateOn
	// stateStopping is on the way to off. A BMC then takes neither a reset nor On.
	stateStopping
)

// A controller is a session with a BMC, in either protocol.
type controller interface {
	identity(ctx context.Context) (Identity, error)
	state(ctx context.Context) (state, error)
	shutdown(ctx context.Context) error
	switchTo(ctx context.Context, on bool) error
	reset(ctx context.Context) error
	bootFromNetworkOnce(ctx context.Context, next Boot) error
	close(ctx context.Context)
}

// Status reports whether the machine has power.
func (b BMC) Status(ctx context.Context) (status Status, err error) {
	if verify := b.Verify; verify != nil {
		b.Verify = func(id Identity) (_ bool, err error) {
			status.Verified, err = verify(id)
			return status.Verified, err
		}
	}
	err = b.session(ctx, func(ctx context.Context, c controller) error {
		now, err := c.state(ctx)
		status.On = now != stateOff
		return err
	})
	return status, err
}

// ErrNoShutdown is for a BMC that can stop a machine only by cutting its power.
var ErrNoShutdown = errors.New("it cannot ask the machine to shut down: shut it down yourself, or cut its power with `bootd power off --now`")

// Shutdown presses the power button of a machine that is on, and does not wait.
func (b BMC) Shutdown(ctx context.Context) (asked bool, err error) {
	err = b.session(ctx, func(ctx context.Context, c controller) error {
		now, err := c.state(ctx)
		if err != nil || now != stateOn {
			return err
		}
		err = c.shutdown(ctx)
		asked = err == nil
		return err
	})
	return asked, err
}

// Off cuts the power, with no shutdown, and returns once the machine is off.
func (b BMC) Off(ctx context.Context) error {
	return b.session(ctx, func(ctx context.Context, c controller) error { return ensure(ctx, c, false) })
}

// On starts a machine that is off, and leaves alone one that is on.
func (b BMC) On(ctx context.Context, next Boot) (switched bool, err error) {
	err = b.session(ctx, func(ctx context.Context, c controller) error {
		on, err := settled(ctx, c)
		if err != nil || on {
			return err
		}
		err = restart(ctx, c, next)
		switched = err == nil
		return err
	})
	return switched, err
}

// Restart resets the machine, with no shutdown, or switches it on if it is off.
// If the network boot cannot be set, a running system is left running. After an
// [Unconfirmed] error, the machine may have been reset.
func (b BMC) Restart(ctx context.Context, next Boot) error {
	return b.session(ctx, func(ctx context.Context, c controller) error { return restart(ctx, c, next) })
}

var (
	errInPOST    = errors.New("the machine is in its power-on self-test")
	errResetType = errors.New("it does not allow the reset type")
)

func restart(ctx context.Context, c controller, next Boot) error {
	override := func() error {
		if !next.Network {
			return nil
		}
		if err := c.bootFromNetworkOnce(ctx, next); err != nil {
			return fmt.Errorf("set a one-time PXE boot: %w", err)
		}
		return nil
	}
	err := override()
	// A machine can hang in POST for good, and no system runs there that a cut could hurt.
	if errors.Is(err, errInPOST) {
		return offAndOn(ctx, c, override)
	}
	if err != nil {
		return err
	}
	on, err := settled(ctx, c)
	if err != nil {
		return err
	}
	if !on {
		return ensure(ctx, c, true)
	}
	err = c.reset(ctx)
	if errors.Is(err, errResetType) {
		return offAndOn(ctx, c, func() error { return nil })
	}
	return err
}

// offAndOn switches the machine on again even if between fails.
func offAndOn(ctx context.Context, c controller, between func() error) error {
	if err := ensure(ctx, c, false); err != nil {
		return err
	}
	failure := retry(ctx, maxAttempts, func() error {
		err := between()
		if errors.Is(err, errInPOST) { // The BMC has yet to notice.
			return transient{err}
		}
		return err
	})
	if err := ensure(ctx, c, true); err != nil {
		return Unconfirmed{fmt.Errorf("it switched the machine off, and then failed to switch it on: %w", err)}
	}
	if failure != nil {
		return Unconfirmed{fmt.Errorf("it switched the machine off and on, to follow its own boot order: %w", failure)}
	}
	return nil
}

// settled reports whether the machine is on, once it is no longer stopping.
func settled(ctx context.Context, c controller) (on bool, err error) {
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		now, err := c.state(ctx)
		on = now == stateOn
		return now != stateStopping, err
	})
	if wait.Interrupted(err) {
		return false, errors.New("the machine is still powering off: try again later")
	}
	return on, err
}

// ensure asks first, as many BMCs refuse to switch to the state they are in.
func ensure(ctx context.Context, c controller, on bool) error {
	want := stateOff
	if on {
		want = stateOn
	}
	now, err := c.state(ctx)
	if err != nil || now == want {
		return err
	}
	// The state will show whether an unconfirmed request was carried out.
	err = c.switchTo(ctx, on)
	if err != nil && !errors.As(err, new(Unconfirmed)) {
		return err
	}
	switched := func(ctx context.Context) (bool, error) {
		now, err := c.state(ctx)
		return err == nil && now == want, nil
	}
	if wait.PollUntilContextCancel(ctx, pollInterval, true, switched) != nil {
		return cmp.Or[error](err, Unconfirmed{errors.New("it took the command, but the power has not changed: look in the BMC's event log")})
	}
	return nil
}

func (b BMC) session(ctx context.Context, use func(context.Context, controller) error) error {
	address, err := parseAddress(b.Address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = catchPanic(func() error {
		c, err := b.open(ctx, address)
		if err != nil {
			return err
		}
		defer c.close(ctx)
		if err := b.verify(ctx, c); err != nil {
			return err
		}
		return use(ctx, c)
	})
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) && !errors.As(err, new(Unconfirmed)) {
		err = ctx.Err()
	}
	return fmt.Errorf("BMC %s: %w", address.Host, err)
}

func (b BMC) verify(ctx context.Context, c controller) error {
	if b.Verify == nil {
		return nil
	}
	id, err := c.identity(ctx)
	if err != nil {
		return err
	}
	_, err = b.Verify(id)
	return err
}

var errPanic = errors.New("bootd cannot make sense of its answer: try again, update the BMC's firmware, or use its other protocol")

// catchPanic keeps what a BMC sends from ending the program. The panic's own text
// is left out, as it may hold anything.
func catchPanic(call func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errPanic
		}
	}()
	return call()
}

func (b BMC) open(ctx context.Context, address *url.URL) (controller, error) {
	switch {
	case b.Username == "":
		return nil, errors.New("no user to log in as: set username")
	case b.Password.reveal() == "":
		return nil, errors.New("no password: set password_file or password_env")
	case address.Scheme == "ipmi":
		return openIPMI(ctx, b, address.Host)
	}
	return openRedfish(ctx, b, address)
}

var (
	errLogin     = errors.New("it refused the login: check the username and the password")
	errPrivilege = errors.New("the user may not control power: give it the Operator role on the BMC")
)

// parseAddress gives a URL whose scheme is https, http or ipmi. Its errors do
// not repeat the address, where someone may have typed a password.
func parseAddress(address string) (*url.URL, error) {
	if strings.Contains(address, "@") {
		return nil, errors.New("the BMC address holds a login: move it to username and password_file")
	}
	malformed := errors.New("the BMC address is malformed: write redfish://HOST[:PORT][/redfish/v1/Systems/ID], redfish+http://HOST[:PORT] or ipmi://HOST[:PORT]")
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, malformed
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16); err != nil || port == 0 {
		return nil, malformed
	}
	u.Path = strings.TrimRight(u.Path, "/")
	switch {
	case u.Scheme == "redfish":
		u.Scheme = "https"
	case u.Scheme == "redfish+http":
		u.Scheme = "http"
	case u.Scheme == "ipmi" && u.Path == "":
		u.Host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "623"))
	default:
		return nil, malformed
	}
	return u, nil
}

const noAnswer = "no answer in time"

// unreachable gives the root of a network error, without the layers above it
// that each repeat the address.
func unreachable(err error) string {
	var timeout net.Error
	if errors.As(err, &timeout) && timeout.Timeout() {
		return noAnswer
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
