//go:build real

package faults

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/appliance"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/lab"
)

const (
	// serveArg makes the test binary a bootd, in the directory that follows.
	serveArg = "serve-quickly"
	// ownMounts is set once the tests have a mount namespace to themselves.
	ownMounts = "BOOTD_FAULTS_OWN_MOUNTS"
	// clockFile, in the site, has two durations: by how much the clock has been
	// set, and how much time has been skipped.
	clockFile = "clock"
)

func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) == 3 && os.Args[1] == serveArg:
		err = serveQuickly(os.Args[2])
	case os.Getenv(ownMounts) == "":
		err = unshareMounts()
	default:
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func unshareMounts() error {
	if err := lab.Enter(); err != nil {
		return err
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(unshare, append([]string{unshare, "--mount", "--propagation", "private", self}, os.Args[1:]...), append(os.Environ(), ownMounts+"=1"))
}

// serveQuickly runs the real appliance without the waits of a start: it probes no
// address, and the profiles count as settled. SIGUSR1 has it read clockFile again.
func serveQuickly(dir string) error {
	log := zerolog.New(zerolog.SyncWriter(os.Stderr)).Level(zerolog.WarnLevel)
	var set, skipped, early atomic.Int64
	readClock := func() {
		var by, skip int64
		text, _ := os.ReadFile(filepath.Join(dir, clockFile))
		_, _ = fmt.Sscan(string(text), &by, &skip)
		set.Store(by)
		skipped.Store(skip)
	}
	readClock()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		for range signals {
			readClock()
			log.Log().Msgf("clock read: %d %d", set.Load(), skipped.Load())
		}
	}()
	early.Store(int64(host.ProfileDebounce))
	return appliance.Appliance{
		Dir: dir, Log: log, SSHPort: 22, Neighbour: probe.Neighbour,
		Override: func(cfg config.Config) config.Config { return cfg },
		Port:     func(standard uint16) uint16 { return standard },
		Link: func(name string) (probe.Link, error) {
			link, err := probe.FindLink(name)
			link.Flags &^= net.FlagBroadcast // Only an Ethernet is probed.
			return link, err
		},
		Agent: func(boot.Arch) ([]byte, error) { return []byte("agent"), nil },
		Now: func() time.Time {
			return afterSetting(time.Now().Add(time.Duration(skipped.Load()-early.Load())), time.Duration(set.Load()))
		},
		Ready: func() { early.Store(0); log.Log().Msg("serving") },
	}.Serve(context.Background())
}

// afterSetting gives what time.Now would, had the clock been set by d: another
// date with the same monotonic reading. No namespace has a date of its own, and
// package time cannot make such a value.
func afterSetting(now time.Time, d time.Duration) time.Time {
	set := now.Add(d)
	(*struct {
		wall      uint64
		monotonic time.Duration
	})(unsafe.Pointer(&set)).monotonic -= d
	if set.Sub(now) != 0 || set.Round(0).Sub(now) != d {
		panic("time.Time has another layout")
	}
	return set
}
