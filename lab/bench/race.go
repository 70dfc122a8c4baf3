package main

import (
	"fmt"
	"slices"

	"github.com/bootd/bootd/lab"
)

// A server is bootd or a peer.
type server struct {
	name string
	// target is the least ratio of bootd's figure to this peer's, or 0 if there is none.
	target float64
	start  func() (stop func(), err error)
}

// bootd starts the site again for each turn.
func (t *track) bootd(b *lab.Bootd) server {
	return server{name: "bootd", start: func() (func(), error) { return b.Kill, b.Serve(t.ctx) }}
}

// turn runs a client against a server that has just started.
func (s server) turn(client func() (float64, error)) (float64, error) {
	stop, err := s.start()
	if err != nil {
		return 0, err
	}
	defer stop()
	result, err := client()
	if err != nil {
		return 0, fmt.Errorf("against %s: %w", s.name, err)
	}
	return result, nil
}

// race gives bootd and each peer a turn in every round. More is better.
func (t *track) race(what string, measure func(server) (float64, error), bootd server, peers ...server) error {
	results := map[string][]float64{}
	for range t.rounds {
		for _, s := range append(slices.Clip(peers), bootd) {
			result, err := measure(s)
			if err != nil {
				return err
			}
			results[s.name] = append(results[s.name], result)
		}
	}
	for _, peer := range peers {
		var ratios []float64
		for round, result := range results[peer.name] {
			ratios = append(ratios, results[bootd.name][round]/result)
		}
		fmt.Printf("%-34s bootd %6.0f  %-9s %6.0f  ratio %s", what, median(results[bootd.name]), peer.name, median(results[peer.name]), spread(ratios))
		if peer.target > 0 {
			fmt.Printf("  target %g: %s", peer.target, verdict(median(ratios) >= peer.target))
		}
		fmt.Println()
	}
	return nil
}

// each makes a client that is the same for every server into a measure.
func each(client func() (float64, error)) func(server) (float64, error) {
	return func(s server) (float64, error) { return s.turn(client) }
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func spread(figures []float64) string {
	return fmt.Sprintf("%5.2f (%.2f to %.2f)", median(figures), slices.Min(figures), slices.Max(figures))
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
