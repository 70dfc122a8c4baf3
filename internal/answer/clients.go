package answer

import (
	"errors"
	"fmt"
	nethttp "net/http"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/http"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/host"
	"github.com/bootd/bootd/internal/timeline"
)

// deny puts a refusal on a host's timeline, and gives the answer to it. An error
// that is no refusal passes through, so that the client tries again.
func (a *Answers) deny(mac boot.MAC, client netip.Addr, what string, why error) error {
	if _, refused := errors.AsType[*fleet.RefusedError](why); !refused {
		return why
	}
	reason := fmt.Sprintf("%s asked for %s, but %v", client, what, why)
	a.Fleet.Note(mac, timeline.KindDenied, reason)
	return &http.Refusal{Status: nethttp.StatusForbidden, Reason: reason}
}

// locate lets a client's downloads reach the host's timeline. A client without a
// tie does not move a host that is installed or being written, which bootd reaches
// and admits to port 22623 at that address.
func (a *Answers) locate(view fleet.View, from host.Client) {
	if len(view.Leased) == 0 && (from.Tied() || view.Host.Claim() == host.Install{}) {
		a.IPAM.Locate(view.MACs, from.Address)
	}
}

// installerAt gives the client of an install's URL, unless it is not the host's machine.
func (a *Answers) installerAt(view fleet.View, address netip.Addr, what string) (host.Client, error) {
	from, err := a.Fleet.IdentifyInstaller(view, address)
	return from, a.deny(view.MAC(), address, what, err)
}

// checkWriter refuses every client but the one that got the host's last go-ahead.
func (a *Answers) checkWriter(view fleet.View, address netip.Addr, what string) error {
	write := view.Host.Write
	switch {
	case write == nil || !write.Address.IsValid():
		_, err := a.installerAt(view, address, what)
		return err
	case write.Address != address:
		return a.deny(view.MAC(), address, what, fleet.Refuse("the go-ahead went to another address"))
	}
	return nil
}
