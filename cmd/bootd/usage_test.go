package main

import (
	"context"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestExitCodes(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	sh.write("bootd.yaml", "nic: eth1\n")
	for want, commands := range map[int][]string{
		0: {"", "version", "help", "hosts --help", "completion fish"},
		1: {"check", "assets import scos ."},
		2: {"hosst", "show", "hosts --jsn", "cluster", "assign x boss", "power up x", "completion ksh", "assets import fedora .", "cluster wait install-complete --timeout soon"},
		3: {"hosts", "hosts --watch", "events", "events --follow", "show x", "assign x worker", "cluster wait install-complete", "cluster gather"},
	} {
		for _, command := range commands {
			if status, _, said := sh.run(strings.Fields(command)...); status != want {
				t.Errorf("%s: status %d, want %d: %s", command, status, want, said)
			}
		}
	}
}

func TestAnInterruptIsQuiet(t *testing.T) {
	sh, _ := serving(t)
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	for _, command := range []string{"hosts", "events --follow", "cluster wait install-complete"} {
		var said strings.Builder
		root := newRoot()
		root.SetArgs(append(strings.Fields(command), "--dir", sh.dir))
		root.SetOut(io.Discard)
		root.SetErr(&said)
		if status := execute(ctx, root); status != 130 || said.Len() > 0 {
			t.Errorf("%s: status %d with %q", command, status, &said)
		}
	}
}

func TestATypoGetsTheNearestCommand(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	for typed, meant := range map[string]string{
		"hosst": "hosts", "host --json": "hosts", "shwo cp0": "show", "status": "cluster status", "reset": "cluster reset",
		"cluster reprot": "cluster report", "cluster wait bootstrap": "cluster wait bootstrap-complete",
	} {
		sh.fails(typed, "did you mean `bootd "+meant+"`?")
	}
	if _, _, said := sh.run("xyzzy"); strings.Contains(said, "did you mean") {
		t.Error(said)
	}
}

var (
	// invocation finds bootd's arguments in a line of shell.
	invocation = regexp.MustCompile(`(?m)(?:^|[ (])bootd ([^|<>#;&)\n]*)`)
	shellWord  = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range everyCommand(newRoot()) {
		shown := false
		for _, example := range invocation.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1) {
			var args []string
			for _, word := range shellWord.FindAllString(example[1], -1) {
				args = append(args, strings.Trim(word, `"'`))
			}
			found, rest, err := newRoot().Find(args)
			if err == nil {
				err = found.ParseFlags(rest)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			// Of the commands with others under them, only this one also runs alone.
			if err != nil || found.HasSubCommands() && found.CommandPath() != "bootd cluster wait" {
				t.Errorf("%s: the example %q does not run: %v", cmd.CommandPath(), example[0], err)
			}
			shown = shown || strings.HasPrefix(found.CommandPath()+" ", cmd.CommandPath()+" ")
		}
		if !shown || cmd.Short == "" {
			t.Errorf("%s has no example of itself, or no summary", cmd.CommandPath())
		}
	}
}

func TestHelpAndDocsCoverTheTree(t *testing.T) {
	sh := shell{T: t, dir: t.TempDir()}
	help := sh.ok("--help", "bootd init", "bootd doctor", "Set up:", "Exit codes:")
	page, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	_, docs, _ := strings.Cut(string(page), "\n## Commands\n")
	docs, _, _ = strings.Cut(docs, "\n## ")
	for _, code := range []int{exitSuccess, exitFailure, exitUsage, exitNotRunning, exitInterrupted} {
		n := strconv.Itoa(code)
		sh.has(help, "\n  "+n+" ")
		sh.has(docs, "\n| "+n+" |")
	}
	for _, cmd := range everyCommand(newRoot()) {
		if cmd.Hidden || cmd.HasSubCommands() {
			continue
		}
		if name := strings.TrimPrefix(cmd.CommandPath(), "bootd "); !strings.Contains(docs, "`"+name) {
			t.Errorf("%s is not among the commands in docs/reference.md", name)
		}
	}
}
