package gather

import (
	"bytes"
	"crypto/rand"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

var errOnlyLogins = errors.New("this agent only signs logins as " + user)

// A loginAgent is the agent that bootstrap gets. It signs SSH logins as core, and
// nothing else: no other user's login, commit or certificate.
type loginAgent []ssh.Signer

func (l loginAgent) find(key ssh.PublicKey) ssh.Signer {
	for _, signer := range l {
		if bytes.Equal(signer.PublicKey().Marshal(), key.Marshal()) {
			return signer
		}
	}
	return nil
}

func (l loginAgent) List() ([]*agent.Key, error) {
	var keys []*agent.Key
	for _, signer := range l {
		keys = append(keys, &agent.Key{Format: signer.PublicKey().Type(), Blob: signer.PublicKey().Marshal()})
	}
	return keys, nil
}

// signedLogin is what a client signs to log in (RFC 4252 section 7).
type signedLogin struct {
	Session               []byte
	Message               byte
	User, Service, Method string
	Rest                  []byte `ssh:"rest"`
}

const userauthRequest = 50

func (l loginAgent) SignWithFlags(key ssh.PublicKey, data []byte, flags agent.SignatureFlags) (*ssh.Signature, error) {
	var m signedLogin
	signer := l.find(key)
	// OpenSSH's own method is publickey-hostbound-v00@openssh.com.
	if signer == nil || ssh.Unmarshal(data, &m) != nil || m.Message != userauthRequest ||
		m.User != user || m.Service != "ssh-connection" || !strings.HasPrefix(m.Method, "publickey") {
		return nil, errOnlyLogins
	}
	algorithm := map[agent.SignatureFlags]string{agent.SignatureFlagRsaSha256: ssh.KeyAlgoRSASHA256, agent.SignatureFlagRsaSha512: ssh.KeyAlgoRSASHA512}[flags]
	if rsa, ok := signer.(ssh.AlgorithmSigner); ok && algorithm != "" {
		return rsa.SignWithAlgorithm(rand.Reader, data, algorithm)
	}
	return signer.Sign(rand.Reader, data)
}

func (l loginAgent) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	return l.SignWithFlags(key, data, 0)
}

func (loginAgent) Extension(string, []byte) ([]byte, error) {
	return nil, agent.ErrExtensionUnsupported
}
func (loginAgent) Signers() ([]ssh.Signer, error) { return nil, errOnlyLogins }
func (loginAgent) Add(agent.AddedKey) error       { return errOnlyLogins }
func (loginAgent) Remove(ssh.PublicKey) error     { return errOnlyLogins }
func (loginAgent) RemoveAll() error               { return errOnlyLogins }
func (loginAgent) Lock([]byte) error              { return errOnlyLogins }
func (loginAgent) Unlock([]byte) error            { return errOnlyLogins }
