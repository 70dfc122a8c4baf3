// Command guest is the part of the lab's stand-in images that is not a real
// program. It runs only inside their VMs.
package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"time"
)

var commands = map[string]func() error{
	"coreos-installer": install,
	"report":           report,
	"anaconda-init":    anacondaInit,
	"anaconda":         anaconda,
	"sshpw":            sshpw,
}

func main() {
	if _, err := os.Stat("/etc/lab-guest"); err != nil || len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "this program writes disks, and runs only inside the lab's VMs")
		os.Exit(2)
	}
	command := os.Args[1]
	err := commands[command]()
	switch {
	case err == nil:
	case command == "coreos-installer":
		// bootd is meant to recover from this, so it is no fault.
		say("install failed: %v", err)
		os.Exit(1)
	default:
		// The lab fails whatever is waiting on a console that shows this.
		fmt.Printf("LAB FAULT: %s: %v\n", command, err)
		if os.Getpid() != 1 {
			os.Exit(1)
		}
	}
	for os.Getpid() == 1 {
		time.Sleep(time.Hour)
	}
}

func say(format string, args ...any) { fmt.Printf("lab: "+format+"\n", args...) }

// run shows a program's output only when it fails.
func run(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(out))
	}
	return nil
}

const busybox = "/usr/bin/busybox"

// shell runs a script in the initramfs. It finds args in $1, $2 and so on.
func shell(script string, args ...string) error {
	return run(busybox, append([]string{"sh", "-ec", script, "sh"}, args...)...)
}
