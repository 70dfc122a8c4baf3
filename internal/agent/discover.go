package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/inventory"
)

const announceInterval = 2 * time.Second

func (a *agent) listenAndDiscover() error {
	address, err := a.announceURL()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	// First, since a switch announces itself as soon as a link comes up.
	background.Go(func() { a.neighbours.Listen(ctx, a.linkedNICs) })
	a.settle()
	_, _ = a.tpmKey() // Each inventory reports a failure.
	// A NIC's driver may come late.
	background.Go(func() { a.forever(ctx, func() error { a.raiseNICs(); return nil }) })
	listener, err := net.Listen("tcp", fmt.Sprintf(":%d", inventory.AgentPort))
	if err != nil {
		return fmt.Errorf("%w: stop what holds that port", err)
	}
	return a.discover(listener, address)
}

func (a *agent) announceURL() (string, error) {
	server := a.machine.KernelArg(boot.ServerArg)
	if server == "" {
		return "", fmt.Errorf("the kernel argument %s is missing: boot this machine with bootd's script", boot.ServerArg)
	}
	mac, err := a.machine.BootMAC()
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(server, "/") + "/hosts/" + mac.Dashes() + "/announce", nil
}

// discover serves the inventory and announces the machine, until bootd asks
// for a reboot.
func (a *agent) discover(listener net.Listener, announceURL string) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /inventory", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// A client that went away needs no answer.
		_ = json.NewEncoder(w).Encode(a.inventory(r.Context(), scrapePatience))
	})
	server := &http.Server{Handler: mux, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute}
	// Serve tries a failed accept again, and runs until Close.
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	return a.announce(announceURL)
}

func (a *agent) announce(address string) error {
	say := a.sayChanges()
	for {
		standing, err := ask[inventory.Standing](address, inventory.Announcement{BootID: a.machine.BootID()}, nil)
		switch {
		case err != nil:
			say("waiting for bootd: %v", err)
		case standing.Reboot:
			say("this host is %s: rebooting", standing.State)
			return a.reboot()
		case standing.Reason != "":
			say("this host is %s: %s", standing.State, standing.Reason)
		default:
			say("this host is %s", standing.State)
		}
		a.sleep(announceInterval)
	}
}
