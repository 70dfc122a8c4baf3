package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/lab/hall"
	"github.com/bootd/bootd/lab/image"
)

const (
	boxAddress     = "198.18.0.1"
	clientAddress  = "198.18.0.2"
	backendAddress = "198.18.0.11"
)

// A track is one network, where servers take turns on one box.
type track struct {
	options
	ctx                  context.Context
	lab                  *lab.Lab
	box, client, backend *lab.Host
	hall                 *hall.Hall
	// dir is on a real disk, which the directory for temporary files may not be.
	dir string
}

func onNewTrack(ctx context.Context, o options, run func(*track) error) (err error) {
	t := &track{options: o, ctx: ctx}
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	if t.dir, err = os.MkdirTemp(cache, "bootd-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.dir)
	if t.lab, err = lab.New(image.Set{}); err != nil {
		return err
	}
	defer func() { err = closeLab(t.lab, err) }()
	network, err := t.lab.Network()
	if err != nil {
		return err
	}
	for address, host := range map[string]**lab.Host{boxAddress: &t.box, clientAddress: &t.client, backendAddress: &t.backend} {
		if *host, err = t.lab.Host(network, netip.MustParsePrefix(address+"/24")); err != nil {
			return err
		}
	}
	if t.hall, err = hall.New(ctx, t.lab, network, t.box); err != nil {
		return err
	}
	defer t.hall.Close()
	return run(t)
}

func closeLab(l *lab.Lab, err error) error {
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, l.Tails(5))
	}
	return errors.Join(err, l.Close())
}

// write saves a file on the track's disk, and gives its path.
func (t *track) write(name, text string) (string, error) {
	path := filepath.Join(t.dir, name)
	return path, os.WriteFile(path, []byte(text), 0o644)
}

// daemon starts a program from a Debian package, and waits until it has a port.
// In arguments, {} is a file that holds config.
func (t *track) daemon(host *lab.Host, port int, program, config, arguments string) (stop func(), err error) {
	command, err := t.command(program)
	if err != nil {
		return nil, err
	}
	path, err := t.write(program+".conf", config)
	if err != nil {
		return nil, err
	}
	// With a PID namespace, no worker outlives the program. Its first process only
	// waits, since one that changes its group no longer dies with its parent.
	command = append([]string{"unshare", "--pid", "--kill-child", "timeout", "--foreground", "0"}, command...)
	p, err := host.Start(append(command, strings.Fields(strings.ReplaceAll(arguments, "{}", path))...)...)
	if err != nil {
		return nil, err
	}
	awaitPort := func(open bool) error {
		return t.eventually(func() error {
			sockets, err := host.Run(t.ctx, "ss", "-Hlntu", fmt.Sprint("sport = ", port))
			if err == nil && open != (sockets != "") {
				err = fmt.Errorf("%s has not changed port %d", program, port)
			}
			return err
		})
	}
	return func() {
		_ = p.Kill()
		_ = awaitPort(false) // the next server says so, if the port is still taken
	}, awaitPort(true)
}

// unpacked has the package and the path of each program that would start a
// service if it were installed.
var unpacked = map[string][2]string{
	"kea-dhcp4": {"kea-dhcp4-server", "usr/sbin/kea-dhcp4"},
	"perfdhcp":  {"kea-admin", "usr/sbin/perfdhcp"},
	"nginx":     {"nginx", "usr/sbin/nginx"},
	"haproxy":   {"haproxy", "usr/sbin/haproxy"},
	"tftpd-hpa": {"tftpd-hpa", "usr/sbin/in.tftpd"},
}

func (t *track) command(program string) ([]string, error) {
	from, ok := unpacked[program]
	if !ok {
		return []string{program}, nil
	}
	path, err := bmc.Program(t.ctx, from[0], from[1])
	if err != nil || !strings.HasPrefix(from[0], "kea") {
		return []string{path}, err
	}
	pids, pidsErr := os.MkdirTemp(t.dir, "")
	libraries, err := bmc.Program(t.ctx, "kea-common", "usr/lib/x86_64-linux-gnu")
	return []string{"env", "LD_LIBRARY_PATH=" + libraries, "KEA_PIDFILE_DIR=" + pids, "KEA_LOCKFILE_DIR=none", path}, errors.Join(err, pidsErr)
}

// load runs a client, and gives its report.
func (t *track) load(program string, arguments ...string) (string, error) {
	command, err := t.command(program)
	if err != nil {
		return "", err
	}
	return t.client.Run(t.ctx, append(command, arguments...)...)
}

func (t *track) seconds() string { return strconv.Itoa(int(t.trial.Seconds())) }

// eventually gives check's last complaint, if it has not passed in a minute.
func (t *track) eventually(check func() error) (err error) {
	for start := time.Now(); time.Since(start) < time.Minute && t.ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		if err = check(); err == nil {
			return nil
		}
	}
	return errors.Join(err, t.ctx.Err())
}

// figure reads the number that a pattern's group matches in a report.
func figure(report, pattern string) (float64, error) {
	match := regexp.MustCompile(pattern).FindStringSubmatch(report)
	if match == nil {
		return 0, fmt.Errorf("no %q in:\n%s", pattern, report)
	}
	return strconv.ParseFloat(match[1], 64)
}
