package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/internal/account"
	"github.com/bootd/bootd/internal/doctor/shellword"
	"github.com/bootd/bootd/internal/site/config"
)

// server is who serves the site, or would.
type server struct {
	account.User
	// capabilities is a mask of the effective ones.
	capabilities uint64
	// process describes what has them, and cure says how it gets more.
	process, cure string
	// missing is true if the service names a user that does not exist.
	missing bool
}

func (e *exam) findServer() server {
	binary, _ := os.Executable()
	setcap := "run it as root, or run `setcap cap_net_bind_service,cap_net_raw+ep " + shellword.Quote(binary) + "`"
	if a, ok := serverOf(e.pid); ok {
		a.process, a.cure = fmt.Sprintf("the running bootd (pid %d)", e.pid), setcap
		return a
	}
	if e.Service != nil {
		return e.Service.server()
	}
	// This process has what serve would get from root, from the file or from its parent.
	a, _ := serverOf(os.Getpid())
	a.process, a.cure = "`bootd serve`", setcap
	// Root serves as the site's owner, and keeps its capabilities.
	if owner, found := account.OwnerOf(e.Dir); found && a.UID == 0 && owner.UID != 0 {
		a.User = owner
	}
	return a
}

func serverOf(pid int) (a server, ok bool) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	a = parseStatus(string(status))
	a.Name = account.Name(a.UID)
	return a, err == nil
}

func parseStatus(status string) (a server) {
	for line := range strings.Lines(status) {
		// Of the four IDs in a line, the second is the effective one.
		key, value, _ := strings.Cut(line, ":")
		switch ids := numbers(strings.Fields(value)); {
		case key == "Uid" && len(ids) > 1:
			a.UID = ids[1]
		case key == "Gid" && len(ids) > 1:
			a.GID = ids[1]
		case key == "Groups":
			a.Groups = ids
		case key == "CapEff":
			a.capabilities, _ = strconv.ParseUint(strings.TrimSpace(value), 16, 64)
		}
	}
	return a
}

func numbers(words []string) []int {
	values := make([]int, len(words))
	for i, word := range words {
		values[i], _ = strconv.Atoi(word)
	}
	return values
}

// servingPID finds who holds the site's lock. Trying the lock would make a
// bootd that starts just then fail.
func servingPID(dir string) int {
	var site unix.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	if err != nil || unix.Stat(dir, &site) != nil {
		return 0
	}
	for _, pid := range lockHolders(string(locks), site.Ino) {
		if command, _ := os.ReadFile(filepath.Join("/proc", pid, "cmdline")); strings.Contains(string(command), "\x00serve\x00") && mayHaveOpen(pid, dir) {
			return numbers([]string{pid})[0]
		}
	}
	return 0
}

// mayHaveOpen rules out a process whose lock is on another filesystem with the same
// inode number. Only root and its own user can see its files.
func mayHaveOpen(pid, dir string) bool {
	site, _ := os.Stat(dir)
	descriptors, _ := filepath.Glob(filepath.Join("/proc", pid, "fd", "*"))
	return len(descriptors) == 0 || slices.ContainsFunc(descriptors, func(descriptor string) bool {
		file, err := os.Stat(descriptor)
		return errors.Is(err, fs.ErrPermission) || os.SameFile(file, site)
	})
}

func lockHolders(locks string, inode uint64) (pids []string) {
	for line := range strings.Lines(locks) {
		// 1: FLOCK ADVISORY WRITE pid major:minor:inode 0 EOF. On btrfs and overlays
		// that device is not the one that stat gives.
		if f := strings.Fields(line); len(f) >= 6 && f[1] == "FLOCK" && strings.HasSuffix(f[5], fmt.Sprintf(":%d", inode)) {
			pids = append(pids, f[4])
		}
	}
	return pids
}

func (e *exam) checkCapabilities(_ context.Context, c *Check) {
	a := e.server
	if a.missing {
		c.add(Failed, fmt.Sprintf("%s runs as the user %s, who does not exist", a.process, a.Name), "run `systemd-sysusers`, or install the package again")
		return
	}
	// Container runtimes often let anyone open any port.
	setting, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start")
	firstOpen, err := strconv.Atoi(strings.TrimSpace(string(setting)))
	if err != nil {
		firstOpen = 1024
	}
	var lacking []string
	for _, p := range e.ports() {
		if int(p.Address.Port()) < firstOpen && a.capabilities&account.BindCapability == 0 {
			lacking = append(lacking, fmt.Sprintf("cap_net_bind_service, to open %s", p))
			break
		}
	}
	if e.cfg.DHCP.Mode == config.ModeServer && a.capabilities&account.RawCapability == 0 {
		lacking = append(lacking, "cap_net_raw, to see which addresses are in use")
	}
	if lacking != nil {
		c.add(Failed, fmt.Sprintf("%s, as user %s, lacks %s", a.process, a.Name, strings.Join(lacking, ", and ")), a.cure)
		return
	}
	c.describe("%s, as user %s, has what it needs", a.process, a.Name)
}
