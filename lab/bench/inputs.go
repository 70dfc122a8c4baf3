package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A hugeInput is a file of count numbered items between a head and a tail.
type hugeInput struct {
	name, file string
	head, tail string
	count      int
	item       func(i int) string
	within     time.Duration
	// withinMB is 0 where memory has no target.
	withinMB float64
}

const (
	sheetHeader  = "mac,hostname,role,notes\n"
	ignitionHead = `{"ignition":{"version":"3.2.0"},"storage":{"files":[`
	ignitionTail = `{"path":"/etc/last"}]}}`
)

func hostRow(notes int) func(int) string {
	return func(i int) string {
		return fmt.Sprintf("52:54:01:%02x:%02x:%02x,host-%d,worker,%s\n", byte(i>>16), byte(i>>8), byte(i), i, strings.Repeat("x", notes))
	}
}

func blankRow(int) string { return ",,,,,,,,,\n" }

func ignitionFile(i int) string {
	return fmt.Sprintf(`{"path":"/etc/many/%d","contents":{"source":"data:,%[1]d"}},`, i)
}

var inputs = []hugeInput{
	{"A sheet with a million blank rows", "hosts.csv", sheetHeader, hostRow(0)(0), 1_000_000, blankRow, time.Second, 100},
	{"A 15 MB sheet of 400,000 hosts", "hosts.csv", sheetHeader, "", 400_000, hostRow(0), 2 * time.Second, 0},
	{"A 15 MB sheet of 10,000 hosts", "hosts.csv", sheetHeader, "", 10_000, hostRow(1460), 2 * time.Second, 0},
	{"An .ign with 200,000 files", "profiles/groups/all.ign", ignitionHead, ignitionTail, 200_000, ignitionFile, 2 * time.Second, 0},
	{"An .ign with 10,000 files", "profiles/groups/all.ign", ignitionHead, ignitionTail, 10_000, ignitionFile, 2 * time.Second, 0},
}

func (in hugeInput) save(path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	fmt.Fprint(w, in.head)
	for i := range in.count {
		fmt.Fprint(w, in.item(i))
	}
	fmt.Fprint(w, in.tail)
	return errors.Join(w.Flush(), f.Close())
}

// hugeInputs times the answer to each, which may be a refusal.
func hugeInputs(t *track) error {
	for _, in := range inputs {
		site, _, err := t.workers(1)
		if err != nil {
			return err
		}
		path := filepath.Join(site.Dir, in.file)
		if err := errors.Join(site.Write(in.file, ""), in.save(path)); err != nil {
			return err
		}
		command := []string{"check", "--no-probe"}
		if filepath.Ext(path) == ".csv" {
			command = []string{"import", "csv", path, "--dry-run"}
		}
		c, said, err := t.costOfCommand(site, command...)
		if err != nil {
			return err
		}
		target, met := in.within.String(), c.took <= in.within
		if in.withinMB > 0 {
			target, met = fmt.Sprintf("%s and %.0f MB", target, in.withinMB), met && c.peakMB <= in.withinMB
		}
		answer := lastLine(said)
		if _, complaint, refused := strings.Cut(answer, "bootd: "+path+": "); refused {
			answer = complaint
		}
		fmt.Printf("%s: %s; within %s: %s\n  %s\n", in.name, c, target, verdict(met), answer)
	}
	return nil
}
