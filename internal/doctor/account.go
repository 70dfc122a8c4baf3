package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bootd/bootd/internal/doctor/shellword"
	"github.com/bootd/bootd/internal/site/config"
)

const (
	bindCapability = 1 << unix.CAP_NET_BIND_SERVICE
	rawCapability  = 1 << unix.CAP_NET_RAW
)

// account is who serves the site, or would.
type account struct {
	name     string
	uid, gid int
	groups   []int
	// capabilities is a mask of the effective ones.
	capabilities uint64
	// process describes what has them, and cure says how it gets more.
	process, cure string
	// missing is true if the service names a user that does not exist.
	missing bool
}

func (e *exam) findAccount() account {
	binary, _ := os.Executable()
	setcap := "run it as root, or run `setcap cap_net_bind_service,cap_net_raw+ep " + shellword.Quote(binary) + "`"
	if a, ok := accountOf(e.pid); ok {
		a.process, a.cure = fmt.Sprintf("the running bootd (pid %d)", e.pid), setcap
		return a
	}
	if e.Service != nil {
		return e.Service.account()
	}
	// This process has what serve would get from root, from the file or from its parent.
	a, _ := accountOf(os.Getpid())
	a.process, a.cure = "`bootd serve`", setcap
	// Root serves as the site's owner, and keeps its capabilities.
	var site unix.Stat_t
	if a.uid == 0 && unix.Stat(e.Dir, &site) == nil && site.Uid != 0 {
		a.uid, a.gid, a.groups = int(site.Uid), int(site.Gid), nil
		a.name = userName(a.uid)
		if owner, err := user.LookupId(strconv.Itoa(a.uid)); err == nil {
			a.take(owner)
		}
	}
	return a
}

func (a *account) take(u *user.User) {
	groups, _ := u.GroupIds() // its own group is known all the same
	ids := numbers(append([]string{u.Uid, u.Gid}, groups...))
	a.name, a.uid, a.gid, a.groups = u.Username, ids[0], ids[1], ids[2:]
}

func accountOf(pid int) (a account, ok bool) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	a = parseStatus(string(status))
	a.name = userName(a.uid)
	return a, err == nil
}

func parseStatus(status string) (a account) {
	for line := range strings.Lines(status) {
		// Of the four IDs in a line, the second is the effective one.
		key, value, _ := strings.Cut(line, ":")
		switch ids := numbers(strings.Fields(value)); {
		case key == "Uid" && len(ids) > 1:
			a.uid = ids[1]
		case key == "Gid" && len(ids) > 1:
			a.gid = ids[1]
		case key == "Groups":
			a.groups = ids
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

func userName(uid int) string {
	if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return u.Username
	}
	return strconv.Itoa(uid)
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
		if command, _ := os.ReadFile(filepath.Join("/proc", pid, "cmdline")); strings.Contains(string(command), "\x00serve\x00") {
			return numbers([]string{pid})[0]
		}
	}
	return 0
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

// do runs f with the account's rights to files, so that the kernel judges ACLs
// and the directories on the way too. Goroutines that f starts have this process's.
func (a account) do(f func()) error {
	if a.uid == os.Geteuid() {
		f()
		return nil
	}
	done := make(chan error)
	go func() {
		// The thread is never unlocked, so it ends with the goroutine. Go's own
		// Setuid would change every thread.
		runtime.LockOSThread()
		err := errors.Join(unix.Setgroups(a.groups), setIDs(unix.SYS_SETRESGID, a.gid), setIDs(unix.SYS_SETRESUID, a.uid))
		if err == nil {
			f()
		}
		done <- err
	}()
	return <-done
}

func setIDs(call uintptr, id int) error {
	if _, _, errno := unix.RawSyscall(call, uintptr(id), uintptr(id), uintptr(id)); errno != 0 {
		return errno
	}
	return nil
}

func (e *exam) checkCapabilities(_ context.Context, c *Check) {
	a := e.account
	if a.missing {
		c.add(Failed, fmt.Sprintf("%s runs as the user %s, who does not exist", a.process, a.name), "run `systemd-sysusers`, or install the package again")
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
		if int(p.address.Port()) < firstOpen && a.capabilities&bindCapability == 0 {
			lacking = append(lacking, fmt.Sprintf("cap_net_bind_service, to open %s", p))
			break
		}
	}
	if e.cfg.DHCP.Mode == config.ModeServer && a.capabilities&rawCapability == 0 {
		lacking = append(lacking, "cap_net_raw, to see which addresses are in use")
	}
	if c.saw("%s, as user %s, has what it needs", a.process, a.name); lacking != nil {
		c.saw("")
		c.add(Failed, fmt.Sprintf("%s, as user %s, lacks %s", a.process, a.name, strings.Join(lacking, ", and ")), a.cure)
	}
}
