package gather

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// agentTimeout leaves time to touch a hardware key.
const agentTimeout = 30 * time.Second

// KeySources says where keys are, in the order that they are tried.
type KeySources struct {
	// Own is bootd's key.
	Own string
	// Named files must all be usable.
	Named []string
	// Home and AgentSocket may be empty.
	Home, AgentSocket string
}

// Load gives each key once, and the sources that it had to pass over. An agent's
// keys work until ctx ends.
func (s KeySources) Load(ctx context.Context) (keys []ssh.Signer, missing []Missing, err error) {
	take := func(source string, err error, found ...ssh.Signer) {
		if err != nil {
			missing = append(missing, Missing{"the key in " + source, err.Error()})
			return
		}
		for _, key := range found {
			if loginAgent(keys).find(key.PublicKey()) == nil {
				keys = append(keys, key)
			}
		}
	}
	key, err := readKey(s.Own)
	take(s.Own, err, key)
	for _, path := range s.Named {
		key, err := readKey(path)
		if err != nil {
			return nil, nil, fmt.Errorf("--key %s: %w", path, err)
		}
		take(path, nil, key)
	}
	if s.Home != "" {
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			path := filepath.Join(s.Home, ".ssh", name)
			if key, err := readKey(path); !errors.Is(err, fs.ErrNotExist) {
				take(path, err, key)
			}
		}
	}
	if s.AgentSocket != "" {
		found, err := agentKeys(ctx, s.AgentSocket)
		take("$SSH_AUTH_SOCK", err, found...)
	}
	return keys, missing, nil
}

func readKey(path string) (ssh.Signer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, 1<<20))
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(data)
	if errors.As(err, new(*ssh.PassphraseMissingError)) {
		return nil, errors.New("it has a passphrase: load it with ssh-add instead")
	}
	if err != nil {
		return nil, fmt.Errorf("it is no private key (%w): name a file such as id_ed25519, without .pub", err)
	}
	return key, nil
}

func agentKeys(ctx context.Context, socket string) ([]ssh.Signer, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return agent.NewClient(deadlineConn{conn}).Signers()
}

// deadlineConn gives each request a deadline. It has no Close, since the library
// would then read between requests too.
type deadlineConn struct{ conn net.Conn }

func (d deadlineConn) Read(p []byte) (int, error) {
	n, err := d.conn.Read(p)
	if err != nil {
		d.conn.Close() // A late answer would pass for the next request's.
	}
	return n, err
}

func (d deadlineConn) Write(p []byte) (int, error) {
	if err := d.conn.SetDeadline(time.Now().Add(agentTimeout)); err != nil {
		return 0, err
	}
	return d.conn.Write(p)
}
