package group

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/bmc"
)

// Etcd is three members of Debian's etcd, set up from the files in examples/failover.
type Etcd struct {
	Members [3]*Member
	// dir has the certificates and the members' data.
	dir string
}

// A Member is etcd on one host.
type Member struct {
	Address netip.Addr

	host    *lab.Host
	command []string
	program *lab.Program
}

var memberNames = []string{"a", "b", "voter"}

// NewEtcd starts a member on each host, at its address. dir must not exist.
func NewEtcd(ctx context.Context, dir string, hosts [3]*lab.Host, addresses [3]netip.Addr) (*Etcd, error) {
	program, err := bmc.Program(ctx, "etcd-server", "usr/bin/etcd")
	if err != nil {
		return nil, err
	}
	example, err := exampleDir()
	if err != nil {
		return nil, err
	}
	script := filepath.Join(example, "make-certificates.sh")
	if _, err := hosts[0].Run(ctx, script, dir, addresses[0].String(), addresses[1].String(), addresses[2].String()); err != nil {
		return nil, err
	}
	settings, err := os.ReadFile(filepath.Join(example, "etcd.env"))
	if err != nil {
		return nil, err
	}
	e := &Etcd{dir: dir}
	for i, host := range hosts {
		command := append(append([]string{"env"}, e.environment(string(settings), i, addresses)...), program)
		e.Members[i] = &Member{Address: addresses[i], host: host, command: command}
		if err := e.Members[i].Start(); err != nil {
			return nil, err
		}
	}
	for _, m := range e.Members {
		if _, err := m.program.Expect(ctx, "ready to serve client requests"); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func exampleDir() (string, error) {
	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Join(filepath.Dir(strings.TrimSpace(string(gomod))), "examples", "failover"), err
}

// environment makes the example's settings into those of member i.
func (e *Etcd) environment(example string, i int, addresses [3]netip.Addr) (settings []string) {
	own := strings.NewReplacer("NAME=a", "NAME="+memberNames[i], "198.18.0.2", addresses[i].String(),
		"/etc/etcd", e.dir, "/var/lib/etcd/bootd", filepath.Join(e.dir, memberNames[i]))
	all := strings.NewReplacer("198.18.0.2", addresses[0].String(), "198.18.0.3", addresses[1].String(), "198.18.0.4", addresses[2].String())
	for line := range strings.SplitSeq(example, "\n") {
		if strings.HasPrefix(line, "ETCD_INITIAL_CLUSTER=") {
			settings = append(settings, all.Replace(line))
		} else if strings.HasPrefix(line, "ETCD_") {
			settings = append(settings, own.Replace(line))
		}
	}
	return settings
}

// Start starts a member that is not running.
func (m *Member) Start() (err error) {
	m.program, err = m.host.Start(m.command...)
	return err
}

// Kill ends a member as a power cut does.
func (m *Member) Kill() { m.program.KillGroup() }

// Settings gives the store section of bootd.yaml.
func (e *Etcd) Settings(prefix string) string {
	return fmt.Sprintf("store: {etcd: {endpoints: [%s, %s, %s], prefix: %q, tls: {ca: %[5]s/ca.crt, cert: %[5]s/bootd.crt, key: %[5]s/bootd.key}}}\n",
		e.Members[0].Address, e.Members[1].Address, e.Members[2].Address, prefix, e.dir)
}
