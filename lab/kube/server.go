package kube

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// A KeyPair is a certificate and its key, in PEM.
type KeyPair struct{ Cert, Key []byte }

// A Server is etcd and an API server. Its sockets and programs are in the
// network namespace of the thread that calls its methods.
type Server struct {
	// Dir takes its files and logs.
	Dir string
	// Address is a loopback address.
	Address string
	Serving KeyPair
	// These two are in PEM.
	ClientCA, ServiceAccountKey []byte

	port, etcdURL string
	etcd, api     *exec.Cmd
}

// Open chooses the ports.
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
	peer := "http://" + net.JoinHostPort(s.Address, ports[2])
	s.etcd = exec.Command("etcd", "--data-dir", filepath.Join(s.Dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", s.etcdURL, "--advertise-client-urls", s.etcdURL,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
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
		"--etcd-servers", s.etcdURL, "--bind-address", s.Address, "--secure-port", s.port,
		"--advertise-address", "192.0.2.1", "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "172.30.0.0/16",
		"--authorization-mode", "Node,RBAC", "--client-ca-file", save("client-ca.crt", s.ClientCA),
		"--tls-cert-file", save("serving.crt", s.Serving.Cert), "--tls-private-key-file", save("serving.key", s.Serving.Key),
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", accountKey, "--service-account-signing-key-file", accountKey,
		// These two count on a controller manager to make accounts and lift taints.
		"--disable-admission-plugins", "ServiceAccount,TaintNodesByCondition",
	}
	if s.etcd.Process == nil {
		errs = append(errs, s.run(s.etcd))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	s.api = exec.Command("kube-apiserver", args...)
	return s.run(s.api)
}

func (s *Server) run(cmd *exec.Cmd) error {
	log, err := os.Create(filepath.Join(s.Dir, cmd.Args[0]+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w: `make test-real` installs it", err)
	}
	return nil
}

// Stop kills the API server. etcd keeps its objects.
func (s *Server) Stop() { kill(s.api) }

// Close kills the API server and etcd.
func (s *Server) Close() {
	kill(s.api)
	kill(s.etcd)
}

func kill(cmd *exec.Cmd) {
	if cmd != nil && cmd.Process != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

// Tails gives the end of both programs' logs, to explain a failure.
func (s *Server) Tails() string {
	var text strings.Builder
	for _, program := range []string{"etcd", "kube-apiserver"} {
		output, _ := os.ReadFile(filepath.Join(s.Dir, program+".log"))
		fmt.Fprintf(&text, "----- %s -----\n%s", program, output[max(0, len(output)-2000):])
	}
	return text.String()
}
