package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/netip"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/cluster/prepare"
	"github.com/bootd/bootd/internal/offline"
	"github.com/bootd/bootd/internal/site"
)

// seen tells which of some MACs are those of machines that bootd has heard from.
func (a *app) seen(ctx context.Context, macs []boot.MAC) (map[boot.MAC]bool, error) {
	seen := map[boot.MAC]bool{}
	for _, mac := range macs {
		h, err := a.client().Host(ctx, mac.String())
		if errors.Is(err, client.ErrNotRunning) {
			return offline.Seen(a.dir)
		}
		if err != nil {
			return nil, err
		}
		seen[mac] = h.Hardware != nil || h.State.Installed() || h.Timeline.Heard()
	}
	return seen, nil
}

var shapeTexts = map[site.Shape]string{
	site.SingleNode:        "a single node, which bootstraps in place",
	site.LentBootstrap:     "a control plane that lends one of its hosts as bootstrap",
	site.SeparateBootstrap: "a control plane and a separate bootstrap host",
}

func printClusterPlan(w io.Writer, domain string, plan prepare.Plan) {
	unknown := "this box's address"
	if plan.Shape == site.SingleNode {
		unknown = "the node's address"
	}
	address := func(ip netip.Addr) string { return cmp.Or(ipText(ip), unknown) }
	say(w, "Building %s: %s.", domain, shapeTexts[plan.Shape])
	var hosts []textLine
	for _, h := range plan.Hosts {
		role := string(h.Role)
		if h.Then != "" {
			role += ", then " + string(h.Then)
		}
		hosts = append(hosts, cells(h.Hostname, role, h.MAC.String(), cmp.Or(ipText(h.IP), "from DHCP")))
	}
	section(w, "Hosts", hosts)
	section(w, "Addresses", []textLine{cells("api, api-int", address(plan.APIAddress)), cells("*.apps", address(plan.IngressAddress))})
	printLines(w, nil)
	for _, h := range plan.Hosts {
		if h.Unseen {
			warn(w, "%s (%s) has never been seen on the network: start it from the network, or correct the MAC of %s", h.Hostname, h.MAC, h.File)
		}
	}
}

func printChoice(w io.Writer, plan prepare.Plan) {
	for _, h := range plan.Hosts {
		if h.Chosen {
			say(w, "Chose %s as the bootstrap host, and wrote that in %s. bootd reinstalls it into the control plane once that is safe.", h.Hostname, h.File)
		}
	}
}
