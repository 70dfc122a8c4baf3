package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/bootd/bootd/internal/power"
)

const (
	user = "core"
	// keysPerConnection keeps under sshd's default MaxAuthTries of 6.
	keysPerConnection = 5
)

// A login is a way into a host that has worked.
type login struct {
	Host
	key ssh.Signer
	via *login
}

// A connection has a TCP connection to itself, even through a bastion: closing
// a channel waits for the other side, and so cannot end a wait for that side.
type connection struct {
	login
	client *ssh.Client
	socket net.Conn
}

func (c *connection) hangUp() { c.socket.Close() }

// connect logs in with the first key that the host accepts.
func (r *run) connect(ctx context.Context, h Host, via *login, keys []ssh.Signer) (*connection, error) {
	if !h.Address.IsValid() {
		return nil, errors.New("bootd knows no address for it")
	}
	for some := range slices.Chunk(keys, keysPerConnection) {
		c, err := r.try(ctx, h, via, some)
		if err == nil {
			return c, nil
		}
		// The library has no type for this error.
		if !strings.Contains(err.Error(), "unable to authenticate") {
			return nil, fmt.Errorf("SSH to %s: %w", h.Address, err)
		}
	}
	return nil, fmt.Errorf("SSH to %s: no key opens user %s (%d tried): name one with --key", h.Address, user, len(keys))
}

func (r *run) try(ctx context.Context, h Host, via *login, keys []ssh.Signer) (_ *connection, err error) {
	c := &connection{login: login{Host: h, via: via}}
	dial := new(net.Dialer).DialContext
	if via != nil {
		bastion, err := r.try(ctx, via.Host, nil, []ssh.Signer{via.key})
		if err != nil {
			return nil, fmt.Errorf("the bastion failed: %w", err)
		}
		c.socket, dial = bastion.socket, bastion.client.DialContext
	}
	ctx, cancel := within(ctx, r.Deadlines.Login)
	defer cancel()
	defer func() {
		if err != nil && c.socket != nil {
			c.hangUp()
		}
	}()
	conn, err := dial(ctx, "tcp", h.Address.String())
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if via == nil {
		c.socket = conn
	}
	defer context.AfterFunc(ctx, c.hangUp)()
	c.client, c.key, err = power.Login(conn, h.HostKey, user, keys...)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return c, nil
}

// run runs a command line, and hangs up when ctx ends. prepare may be nil.
func (c *connection) run(ctx context.Context, line string, stdout io.Writer, prepare func(*ssh.Session) error) error {
	defer context.AfterFunc(ctx, c.hangUp)()
	session, err := c.client.NewSession()
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer session.Close()
	stderr := &tail{most: 300}
	session.Stdout, session.Stderr = stdout, stderr
	if prepare != nil {
		err = prepare(session)
	}
	if err == nil {
		err = session.Run(line)
	}
	if exited(err) && len(stderr.bytes()) > 0 {
		return fmt.Errorf("%w: %s", err, stderr.bytes())
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// exited tells a command that failed from a connection that did.
func exited(err error) bool { return errors.As(err, new(*ssh.ExitError)) }

// A tail keeps the end of what is written to it, where a log's latest lines are.
type tail struct {
	most, total int
	data        []byte
}

func (t *tail) Write(p []byte) (int, error) {
	if len(t.data) > 2*t.most {
		t.data = append(t.data[:0], t.bytes()...)
	}
	t.data = append(t.data, p...)
	t.total += len(p)
	return len(p), nil
}

func (t *tail) bytes() []byte { return t.data[max(0, len(t.data)-t.most):] }
