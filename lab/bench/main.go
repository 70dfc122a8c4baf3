// Command bench times a UEFI machine from its first DHCP packet to the request
// for its script, with bootd and with dnsmasq and the stock loader.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/image"
)

// target is the most that bootd may take of the stock chain's time.
const target = 0.5

func main() {
	rounds := flag.Int("rounds", 5, "boots of each chain on each kind of network")
	flag.Parse()
	if err := run(*rounds); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(rounds int) (err error) {
	if rounds < 1 {
		return fmt.Errorf("-rounds is %d: give 1 or more", rounds)
	}
	if err := lab.Enter(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	images, err := image.Build(ctx)
	if err != nil {
		return err
	}
	l, err := lab.New(images)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w\n%s", err, l.Tails(10))
		}
		err = errors.Join(err, l.Close())
	}()
	t, err := newTrack(l)
	if err != nil {
		return err
	}
	defer t.close()

	fmt.Printf("Seconds from the first DISCOVER to the script's request, in %d rounds; the target is a ratio of at most %.1f\n", rounds, target)
	for _, kind := range []struct {
		name string
		mute bool
	}{{"no IPv6 router", true}, {"an IPv6 router answers", false}} {
		t.network.MuteIPv6.Store(kind.mute)
		var stock, bootd []float64
		for range rounds {
			a, err := t.timeStock(ctx)
			if err != nil {
				return err
			}
			b, err := t.timeBootd(ctx)
			if err != nil {
				return err
			}
			stock, bootd = append(stock, a.Seconds()), append(bootd, b.Seconds())
		}
		fmt.Printf("%-24s stock %s   bootd %s   ratio %.2f\n", kind.name, spread(stock), spread(bootd), median(bootd)/median(stock))
	}
	return nil
}

func spread(times []float64) string {
	return fmt.Sprintf("%5.2f (%.2f to %.2f)", median(times), slices.Min(times), slices.Max(times))
}

func median(times []float64) float64 {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
