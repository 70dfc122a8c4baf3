package power

import (
	"errors"
	"net"

	"golang.org/x/crypto/ssh"
)

// hostKeyAlgorithms has a fixed order, so that a server with several keys always
// shows the same one. bootd gives each install a key of the first kind.
var hostKeyAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
}

// Login logs in by SSH with the first of keys that works, and gives that one. A
// server that does not match the pin is offered none. A first host key is learned
// only from a server that has taken one of the keys. The caller closes conn.
func Login(conn net.Conn, pin *Pin, user string, keys ...ssh.Signer) (*ssh.Client, ssh.Signer, error) {
	var used ssh.Signer
	// One key at a time, so that the last one offered is the one that worked.
	next := ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
		used, keys = keys[0], keys[1:]
		return []ssh.Signer{used}, nil
	})
	var shown string
	session, channels, requests, err := ssh.NewClientConn(conn, conn.RemoteAddr().String(), &ssh.ClientConfig{
		User:              user,
		Auth:              []ssh.AuthMethod{ssh.RetryableAuthMethod(next, len(keys))},
		HostKeyAlgorithms: hostKeyAlgorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			fingerprint := ssh.FingerprintSHA256(key)
			if shown == "" { // It is called again for each later key exchange.
				shown = fingerprint
			}
			return pin.check(fingerprint)
		},
	})
	if err != nil {
		return nil, nil, pin.reportRefusal(err)
	}
	client := ssh.NewClient(session, channels, requests)
	if used == nil {
		return nil, nil, errors.New("it asks for no key, so it is no node: see which device has that address")
	}
	if err := pin.learn(shown); err != nil {
		return nil, nil, err
	}
	return client, used, nil
}
