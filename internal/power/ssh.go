package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// silence is how long a rebooting machine may ignore a keepalive before it
	// counts as gone.
	silence        = 5 * time.Second
	maxOutputBytes = 256 << 10
)

// SSH is a login on a running machine, for a user who may use sudo.
type SSH struct {
	Address netip.AddrPort
	User    string
	Key     ssh.Signer
	HostKey *Pin
}

// connect logs in. The connection ends with ctx, which the caller must cancel.
func (s SSH) connect(ctx context.Context) (*ssh.Client, error) {
	login, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(login, "tcp", s.Address.String())
	if err != nil {
		return nil, s.explain(login, err)
	}
	hangUp := func() { conn.Close() }
	defer context.AfterFunc(login, hangUp)()
	client, _, err := Login(conn, s.HostKey, s.User, s.Key)
	if err != nil {
		hangUp()
		return nil, s.explain(login, err)
	}
	context.AfterFunc(ctx, hangUp)
	return client, nil
}

func (s SSH) explain(ctx context.Context, err error) error {
	if errors.As(err, new(pinError)) {
		return fmt.Errorf("SSH to %s: %w", s.Address, err)
	}
	// The library has no type for this error.
	if strings.Contains(err.Error(), "unable to authenticate") {
		return fmt.Errorf("SSH to %s: it refused bootd's key for user %q: add the key to that user's authorized keys, or give the host a bmc", s.Address, s.User)
	}
	return fmt.Errorf("SSH to %s: %s: check that the machine is up, or give the host a bmc", s.Address, oneLine(unreachable(cmp.Or(ctx.Err(), err))))
}

// Restart shuts the machine down cleanly and starts it again. It does so even
// if it cannot arrange a network boot, as the boot order may lead there too.
// reason then gives the cause and the cure.
func (s SSH) Restart(ctx context.Context, next Boot) (reason string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client, err := s.connect(ctx)
	if err != nil {
		return "", err
	}
	defer client.Close()

	if next.Network {
		if err := setBootNext(client, next); err != nil {
			reason = err.Error() + ": put the network first in the boot order, or give the host a bmc"
		}
	}
	if err := goDown(ctx, client, "systemctl reboot"); err != nil {
		return "", fmt.Errorf("SSH to %s: %w: restart the machine by hand, or give the host a bmc", s.Address, err)
	}
	return reason, nil
}

// goDown takes a command that is cut off for the shutdown that it asked for.
func goDown(ctx context.Context, client *ssh.Client, line string) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go wait.Until(func() { hangUpOnSilence(client) }, pollInterval, watching.Done())
	_, err := run(client, line)
	if errors.Is(err, errCutOff) && ctx.Err() == nil {
		return nil
	}
	return err
}

// hangUpOnSilence notices a machine whose network went down before sshd did.
func hangUpOnSilence(client *ssh.Client) {
	timer := time.AfterFunc(silence, func() { client.Close() })
	defer timer.Stop()
	_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil)
}

// errCutOff is for a command that started, and then lost its connection or got a signal.
var errCutOff = errors.New("did not finish")

// run runs a command as root, and gives its output. Its errors do not wrap the
// library's, as the machine wrote part of those.
func run(client *ssh.Client, line string) (string, error) {
	var stdout, stderr head
	session, err := client.NewSession()
	if err == nil {
		defer session.Close()
		session.Stdout, session.Stderr = &stdout, &stderr
		err = session.Start("sudo -n " + line)
	}
	if err != nil {
		return "", fmt.Errorf("%s did not start (%s)", line, oneLine(err.Error()))
	}
	err = session.Wait()
	if err == nil {
		return string(stdout), nil
	}
	cause := oneLine(cmp.Or(string(stderr), err.Error()))
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok && exit.Signal() == "" {
		return "", fmt.Errorf("%s failed (%s)", line, cause)
	}
	return "", fmt.Errorf("%s %w (%s)", line, errCutOff, cause)
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutputBytes-len(*h))]...)
	return len(p), nil
}
