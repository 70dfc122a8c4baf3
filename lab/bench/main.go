// Command bench measures bootd beside the programs that it replaces, and under
// a storm of machines. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bootd/bootd/lab"
)

// A benchmark prints its own figures.
type benchmark struct {
	name string
	run  func(*track) error
}

// benchmarks starts with those that call costOfCommand, as this program grows large in the others.
var benchmarks = []benchmark{
	{"local-file", largeLocalFile},
	{"profiles", manyProfiles},
	{"large-file", editsBesideLargeFiles},
	{"inputs", hugeInputs},
	{"leases-tmpfs", leasesOnTmpfs},
	{"leases-disk", leasesOnDisk},
	{"leases-etcd", leasesOnEtcd},
	{"image", imageToManyClients},
	{"scripts", scripts},
	{"healthz", emptyAnswers},
	{"loaders", loaders},
	{"dns", dnsAnswers},
	{"balancer", balancer},
	{"starvation", starvation},
	{"storm", storms},
	{"failover", failover},
	{"firmware", firmware},
	{"soak", soak},
}

// options are the command's flags.
type options struct {
	rounds      int
	trial, soak time.Duration
	machines    int
}

func main() {
	var o options
	flag.IntVar(&o.rounds, "rounds", 5, "turns that each server gets")
	flag.DurationVar(&o.trial, "trial", 3*time.Second, "the length of one turn")
	flag.DurationVar(&o.soak, "soak", 20*time.Minute, "the length of the soak")
	flag.IntVar(&o.machines, "machines", 1000, "the size of the first storm; the second is ten times that")
	flag.Parse()
	if err := run(o, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, names []string) error {
	if o.rounds < 1 || o.trial < time.Second || o.machines < 1 || o.machines > 6000 {
		return errors.New("give 1 round or more, a trial of 1s or more, and 1 to 6000 machines")
	}
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	if err := lab.Enter(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, b := range chosen {
		if err := onNewTrack(ctx, o, b.run); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	return nil
}

// choose gives the benchmarks that are named, or else all but the soak.
func choose(names []string) (chosen []benchmark, err error) {
	var known []string
	for _, b := range benchmarks {
		if known = append(known, b.name); slices.Contains(names, b.name) || len(names) == 0 && b.name != "soak" {
			chosen = append(chosen, b)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no benchmark %q: name any of %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}
