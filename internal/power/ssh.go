package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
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
}

// Restarted says how a machine will come back.
type Restarted struct {
	// Network is true if the firmware was told to boot from the network.
	Network bool
	// Reason gives the cause and the cure if that was asked for and not done.
	// The machine then follows its boot order.
	Reason string
}

// connect logs in. The connection ends when it is closed or ctx is done.
//
// Any host key is accepted. A node makes a new one at each install, so bootd
// has none to compare with, and an impostor gains nothing: a login by key
// cannot be replayed, and no secret is sent.
func (s SSH) connect(ctx context.Context) (*ssh.Client, error) {
	login, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(login, "tcp", s.Address.String())
	if err != nil {
		return nil, s.explain(login, err)
	}
	hangUp := func() { conn.Close() }
	defer context.AfterFunc(login, hangUp)()
	session, channels, requests, err := ssh.NewClientConn(conn, s.Address.String(), &ssh.ClientConfig{
		User:            s.User,
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(s.Key)},
		HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	if err != nil {
		return nil, s.explain(login, err)
	}
	stop := context.AfterFunc(ctx, hangUp)
	go func() {
		_ = session.Wait()
		stop()
	}()
	return ssh.NewClient(session, channels, requests), nil
}

func (s SSH) explain(ctx context.Context, err error) error {
	// The library has no type for this error.
	if strings.Contains(err.Error(), "unable to authenticate") {
		return fmt.Errorf("SSH to %s: it refused bootd's key for user %q: add the key to that user's authorized keys, or give the host a bmc", s.Address, s.User)
	}
	return fmt.Errorf("SSH to %s: %s: check that the machine is up, or give the host a bmc", s.Address, oneLine(unreachable(cmp.Or(ctx.Err(), err))))
}

// Restart shuts the machine down cleanly and starts it again. It does so even
// if it cannot arrange a network boot, as the boot order may lead there too.
func (s SSH) Restart(ctx context.Context, next Boot) (Restarted, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client, err := s.connect(ctx)
	if err != nil {
		return Restarted{}, err
	}
	defer client.Close()

	var result Restarted
	if next.Network {
		if err := setBootNext(client, next); err != nil {
			result.Reason = err.Error() + ": put the network first in the boot order, or give the host a bmc"
		}
		result.Network = result.Reason == ""
	}
	if err := reboot(ctx, client); err != nil {
		return Restarted{}, fmt.Errorf("SSH to %s: %w: restart the machine by hand, or give the host a bmc", s.Address, err)
	}
	return result, nil
}

// reboot takes the end of the connection, or of the command by a signal, for
// the shutdown that it asked for.
func reboot(ctx context.Context, client *ssh.Client) error {
	c, err := start(client, "systemctl reboot")
	if err != nil {
		return err
	}
	var watcher sync.WaitGroup
	done := make(chan struct{})
	watcher.Go(func() { hangUpOnSilence(client, done) })
	_, err = c.wait()
	close(done)
	client.Close()
	watcher.Wait()

	if exit, ok := errors.AsType[*ssh.ExitError](err); ok && exit.Signal() == "" {
		return err
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%s did not finish (%w)", c.line, ctx.Err())
	}
	return nil
}

// hangUpOnSilence notices a machine whose network went down before sshd did.
func hangUpOnSilence(client *ssh.Client, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(pollInterval):
		}
		timer := time.AfterFunc(silence, func() { client.Close() })
		_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil)
		timer.Stop()
	}
}

// A command runs as root on the machine.
type command struct {
	line           string
	session        *ssh.Session
	stdout, stderr head
}

func start(client *ssh.Client, line string) (*command, error) {
	c := &command{line: line}
	var err error
	if c.session, err = client.NewSession(); err == nil {
		c.session.Stdout, c.session.Stderr = &c.stdout, &c.stderr
		err = c.session.Start("sudo -n " + line)
	}
	if err != nil {
		return nil, fmt.Errorf("%s did not start (%s)", line, oneLine(err.Error()))
	}
	return c, nil
}

func (c *command) wait() (string, error) {
	defer c.session.Close()
	if err := c.session.Wait(); err != nil {
		return "", failure{fmt.Sprintf("%s failed (%s)", c.line, oneLine(cmp.Or(string(c.stderr), err.Error()))), err}
	}
	return string(c.stdout), nil
}

func run(client *ssh.Client, line string) (string, error) {
	c, err := start(client, line)
	if err != nil {
		return "", err
	}
	return c.wait()
}

// A failure keeps its cause out of its text, as the machine wrote part of it.
type failure struct {
	text  string
	cause error
}

func (f failure) Error() string { return f.text }
func (f failure) Unwrap() error { return f.cause }

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutputBytes-len(*h))]...)
	return len(p), nil
}
