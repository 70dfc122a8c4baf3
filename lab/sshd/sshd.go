// Package sshd runs a real sshd that plays a node. It needs root.
//
// The node has mounts, processes and a root directory of its own. Of this
// machine it sees only /usr, read-only. Its user, core, is this machine's
// nobody, and its sudo grants nothing.
package sshd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/child"
)

// Config describes a node.
type Config struct {
	// Address is where it listens. Its own ssh and scp use the same port. Port 0
	// picks one that is free in the caller's network namespace.
	Address netip.AddrPort
	// AuthorizedKeys are the lines of core's authorized_keys.
	AuthorizedKeys []string
	// HostKey is the private key's file. Without one, the node makes a key.
	HostKey []byte
	// Hostname shows in what the stand-in programs print.
	Hostname string
	// Bootstrap gives it the installer's gather scripts.
	Bootstrap bool
	// Programs are sh scripts for /usr/local/bin, the whole PATH, by name. They
	// replace stand-ins of the same name.
	Programs map[string]string
	// Binaries are this machine's programs to copy there.
	Binaries []string
	// Files are more files for /etc, by name.
	Files map[string]string
	// Home is a directory for core's home that outlasts the node. It may be "".
	Home   string
	Launch child.Launcher
}

// A Node is a running sshd.
type Node struct {
	Address netip.AddrPort
	// Home is core's home directory, as this machine sees it.
	Home string

	root    string
	process *child.Process
}

// The shell stays as the namespace's first process, since a change of user
// would clear the signal by which unshare ends it.
const enter = `
[ -s etc/ssh/host_key ] || ssh-keygen -q -t ed25519 -N '' -f etc/ssh/host_key
ssh-keygen -q -t ecdsa -N '' -f etc/ssh/other_key
cp "$1" sshd
[ -z "$2" ] || { mkdir -p "$2"; mount --bind "$2" home/core; }
shift 2
[ $# = 0 ] || cp "$@" bin.local
for tool in sh cat chmod cp date gzip head ln ls mkdir rm scp sleep ssh ssh-add tar; do
	[ -e bin.local/$tool ] || ln -s /usr/bin/$tool bin.local/$tool
done
chmod -R a+rX bin.local etc sshd
chmod 600 etc/ssh/*_key
chown -R 65534:65534 etc/ssh/*_key home tmp
chmod 755 . dev
ln -s usr/bin usr/lib usr/lib64 .
mount -o bind,ro /usr usr
mount -o bind,ro bin.local usr/local/bin
for device in null urandom zero; do
	: >dev/$device
	mount --bind /dev/$device dev/$device
done
chroot . setpriv --reuid 65534 --regid 65534 --clear-groups --no-new-privs \
	--inh-caps +net_bind_service --ambient-caps +net_bind_service /sshd -D -e -f /etc/ssh/sshd_config
exit
`

// Program gives sshd's path. Its first use needs the network, to unpack it.
func Program(ctx context.Context) (string, error) {
	return bmc.Program(ctx, "openssh-server", "usr/sbin/sshd")
}

// Start returns once the node listens. It runs until Close, or the end of this
// program.
func Start(ctx context.Context, c Config) (*Node, error) {
	program, err := Program(ctx)
	if err != nil {
		return nil, err
	}
	if c.Address.Port() == 0 {
		free, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(c.Address))
		if err != nil {
			return nil, err
		}
		c.Address = netip.AddrPortFrom(c.Address.Addr(), free.Addr().(*net.TCPAddr).AddrPort().Port())
		free.Close()
	}
	root, err := os.MkdirTemp("", "bootd-sshd-")
	if err != nil {
		return nil, err
	}
	n := &Node{Address: c.Address, Home: cmp.Or(c.Home, filepath.Join(root, "home/core")), root: root}
	if err := c.write(root); err != nil {
		return nil, errors.Join(err, os.RemoveAll(root))
	}
	if err := n.launch(c, program); err != nil {
		return nil, errors.Join(err, os.RemoveAll(root))
	}
	if err := n.await(ctx); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (c Config) write(root string) error {
	var err error
	for _, dir := range []string{"bin.local", "dev", "etc/ssh", "home/core", "tmp", "usr"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	files := c.files()
	maps.Copy(files, c.Files)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(root, "etc", name), []byte(text), 0o644))
	}
	if c.HostKey != nil {
		err = errors.Join(err, os.WriteFile(filepath.Join(root, "etc/ssh/host_key"), c.HostKey, 0o600))
	}
	programs := maps.Clone(nodePrograms)
	if c.Bootstrap {
		maps.Copy(programs, bootstrapPrograms)
	}
	maps.Copy(programs, c.Programs)
	for name, text := range programs {
		err = errors.Join(err, os.WriteFile(filepath.Join(root, "bin.local", name), []byte("#!/bin/sh\n"+text+"\n"), 0o755))
	}
	return err
}

func (n *Node) launch(c Config, program string) error {
	log, err := os.Create(n.root + "/log")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", enter, "sh", program, c.Home)
	cmd.Args = append(cmd.Args, c.Binaries...)
	cmd.Dir, cmd.Env, cmd.Stderr = n.root, []string{"PATH=/usr/sbin:/usr/bin"}, log
	if n.process, err = child.Start(cmd, c.Launch); err != nil {
		return fmt.Errorf("start sshd: %w", err)
	}
	return nil
}

// await looks for the file that sshd writes once it listens.
func (n *Node) await(ctx context.Context) error {
	for {
		if _, err := os.Stat(n.root + "/tmp/sshd.pid"); err == nil {
			return nil
		}
		select {
		case <-n.process.Done:
			return fmt.Errorf("sshd for %s ended (it needs root and lab/setup.sh): %s", n.Address, n.Log())
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Log gives what sshd has logged, such as each login with its key.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.root + "/log") // It is gone after Close.
	return string(text)
}

// Close ends the node with all its sessions, and removes its files.
func (n *Node) Close() {
	n.process.Kill()
	_ = os.RemoveAll(n.root)
}
