package child_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bootd/bootd/lab/child"
)

// endThreads takes every idle thread and ends it, as closing a namespace does.
func endThreads() {
	threads := make([]int, 64)
	var locked sync.WaitGroup
	locked.Add(len(threads))
	for i := range threads {
		go func() {
			runtime.LockOSThread()
			threads[i] = syscall.Gettid()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
	for _, thread := range threads {
		// Go parks the first thread and never ends it.
		for thread != os.Getpid() && syscall.Tgkill(os.Getpid(), thread, 0) == nil {
			time.Sleep(time.Millisecond)
		}
	}
}

func TestProgramsOutliveOtherThreads(t *testing.T) {
	var programs []*child.Process
	for range 10 {
		p, err := child.Start(exec.Command("sleep", "infinity"), func(cmd *exec.Cmd) error {
			defer endThreads()
			return cmd.Start()
		})
		if err != nil {
			t.Fatal(err)
		}
		defer p.Kill()
		programs = append(programs, p)
		endThreads()
	}
	for _, p := range programs {
		early := p.Ended()
		_ = p.Cmd.Process.Signal(syscall.SIGTERM)
		<-p.Done
		if got := fmt.Sprint(p.Ended()); early != nil || got != "sleep ended: signal: terminated" {
			t.Errorf("got %v before SIGTERM, and %q after it", early, got)
		}
	}
}

func TestAMissingProgramIsAnError(t *testing.T) {
	if p, err := child.Start(exec.Command("no-such-program"), nil); p != nil || err == nil {
		t.Errorf("got %v, %v", p, err)
	}
}
