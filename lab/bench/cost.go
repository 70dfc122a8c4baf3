package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bootd/bootd/lab"
)

// commandPatience is how long a command may take before it counts as giving no answer.
const commandPatience = time.Minute

// cost is what a piece of work took of bootd.
type cost struct {
	took, cpu time.Duration
	peakMB    float64
}

func (c cost) String() string {
	return fmt.Sprintf("%.2f s, %.2f s of CPU, %.0f MB", c.took.Seconds(), c.cpu.Seconds(), c.peakMB)
}

// costOfCommand runs a bootd command, and gives its output, or else its complaint.
// Linux counts this program's own peak memory as a child's too, so that must stay small.
func (t *track) costOfCommand(site *lab.Bootd, args ...string) (c cost, said string, err error) {
	ctx, cancel := context.WithTimeout(t.ctx, commandPatience)
	defer cancel()
	start := time.Now()
	said, process, err := site.Measure(ctx, args...)
	if process == nil {
		return c, "", err
	}
	if err != nil && said == "" {
		said = err.Error()
	}
	kilobytes := process.SysUsage().(*syscall.Rusage).Maxrss
	return cost{time.Since(start), process.UserTime() + process.SystemTime(), float64(kilobytes) * 1024 / 1e6}, said, nil
}

// costOfStart starts the server, and measures it until ready passes. The caller kills it.
func (t *track) costOfStart(site *lab.Bootd, ready func() error) (c cost, err error) {
	// Serve looks only twice a second, which is too coarse here.
	served, start := make(chan error), time.Now()
	go func() { served <- site.Serve(t.ctx) }()
	err = t.eventually(ready)
	c.took = time.Since(start)
	if err := errors.Join(err, <-served); err != nil {
		return c, err
	}
	if c.cpu, err = serverCPU(site); err != nil {
		return c, err
	}
	c.peakMB, err = memoryMB(site, "VmHWM")
	return c, err
}

// serverCPU adds up utime and stime, which proc_pid_stat(5) gives in hundredths of a second.
func serverCPU(site *lab.Bootd) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", site.Pid()))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat))
	user, userErr := strconv.Atoi(fields[13])
	system, systemErr := strconv.Atoi(fields[14])
	return time.Duration(user+system) * 10 * time.Millisecond, errors.Join(userErr, systemErr)
}
