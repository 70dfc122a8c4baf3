package kube

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/lab/child"
)

// A KeyPair is a certificate and its key, in PEM.
type KeyPair struct{ Cert, Key []byte }

// A Server is etcd and an API server.
type Server struct {
	// Dir takes its files and logs.
	Dir string
	// Address is a loopback address.
	Address string
	Serving KeyPair
	// These two are in PEM.
	ClientCA, ServiceAccountKey []byte
	Launch                      child.Launcher
	// Store has the API server's flags for an etcd that runs elsewhere. Without
	// them, the server runs its own.
	Store []string

	port, etcdURL, peerURL string
	etcd, api              *child.Process
}

// Open chooses ports that are free in the caller's network namespace.
func (s *Server) Open() error {
	var ports [3]string
	for i := range ports {
		l, err := net.Listen("tcp", net.JoinHostPort(s.Address, "0"))
		if err != nil {
			return err
		}
		defer l.Close()
		ports[i] = fmt.Sprint(l.Addr().(*net.TCPAddr).Port)
	}
	s.port, s.etcdURL = ports[0], "http://"+net.JoinHostPort(s.Address, ports[1])
	s.peerURL = "http://" + net.JoinHostPort(s.Address, ports[2])
	return nil
}

// Endpoint gives the API's address and port.
func (s *Server) Endpoint() string { return net.JoinHostPort(s.Address, s.port) }

// Start runs the API server, and etcd the first time. They take some seconds to answer.
func (s *Server) Start() error {
	var errs []error
	save := func(name string, data []byte) string {
		path := filepath.Join(s.Dir, name)
		errs = append(errs, os.WriteFile(path, data, 0o600))
		return path
	}
	accountKey := save("service-account.key", s.ServiceAccountKey)
	args := []string{
		"--bind-address", s.Address, "--secure-port", s.port,
		"--advertise-address", "198.18.0.1", "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "172.30.0.0/16",
		"--authorization-mode", "Node,RBAC", "--client-ca-file", save("client-ca.crt", s.ClientCA),
		"--tls-cert-file", save("serving.crt", s.Serving.Cert), "--tls-private-key-file", save("serving.key", s.Serving.Key),
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", accountKey, "--service-account-signing-key-file", accountKey,
		// These two count on a controller manager to make accounts and lift taints.
		"--disable-admission-plugins", "ServiceAccount,TaintNodesByCondition",
	}
	err := errors.Join(errs...)
	args = append(args, s.Store...)
	if s.Store == nil {
		args = append(args, "--etcd-servers", s.etcdURL)
	}
	if err == nil && s.etcd == nil && s.Store == nil {
		s.etcd, err = s.Run("etcd", []string{
			"--data-dir", filepath.Join(s.Dir, "etcd"), "--unsafe-no-fsync",
			"--listen-client-urls", s.etcdURL, "--advertise-client-urls", s.etcdURL,
			"--listen-peer-urls", s.peerURL, "--initial-advertise-peer-urls", s.peerURL, "--initial-cluster", "default=" + s.peerURL,
		})
	}
	if err == nil {
		s.api, err = s.Run("kube-apiserver", args)
	}
	return err
}

// Run starts a program beside the API server, with its log in Dir.
func (s *Server) Run(program string, args []string) (*child.Process, error) {
	log, err := os.Create(filepath.Join(s.Dir, program+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	p, err := child.Start(cmd, s.Launch)
	if err != nil {
		return nil, fmt.Errorf("%w: `make test-real` installs it", err)
	}
	return p, nil
}

// Ended gives nil while the programs of a started server run.
func (s *Server) Ended() error {
	if s.etcd == nil {
		return s.api.Ended()
	}
	return errors.Join(s.etcd.Ended(), s.api.Ended())
}

// Stop kills the API server. etcd keeps its objects.
func (s *Server) Stop() { s.api.Kill() }

// Close kills the API server and etcd.
func (s *Server) Close() {
	s.api.Kill()
	s.etcd.Kill()
}

// Tails gives the end of each log in Dir, to explain a failure.
func (s *Server) Tails() string {
	var text strings.Builder
	logs, _ := filepath.Glob(filepath.Join(s.Dir, "*.log"))
	for _, log := range logs {
		output, _ := os.ReadFile(log)
		fmt.Fprintf(&text, "----- %s -----\n%s", filepath.Base(log), output[max(0, len(output)-2000):])
	}
	return text.String()
}
