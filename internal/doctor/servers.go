package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
)

// otherOffers leaves out bootd's own, which a switch may send back.
func (e *exam) otherOffers(c *Check) (offers []probe.Offer, ok bool) {
	switch {
	case e.NoProbe:
		c.skip("not checked, because of --no-probe")
		return nil, false
	case e.offers == nil:
		c.skip("not checked, as " + e.link.Name + " carries no broadcasts")
		return nil, false
	}
	offers, err := e.offers()
	switch denied := errors.Is(err, fs.ErrPermission); {
	case err == nil:
		return slices.DeleteFunc(slices.Clone(offers), func(o probe.Offer) bool { return e.report.Running && o.Server == e.cfg.Address }), true
	case denied && e.rootCause([]string{"capabilities"}) != "":
		c.follow("capabilities")
	case c.Name != "dhcp":
		c.follow("dhcp")
	case denied:
		c.add(Warning, "this user may not send a DHCP probe", "run `bootd doctor` as root")
	default:
		c.add(Warning, "the DHCP probe failed: "+err.Error(), "run `bootd doctor` again")
	}
	return nil, false
}

func (e *exam) checkDHCP(_ context.Context, c *Check) {
	offers, ok := e.otherOffers(c)
	if !ok {
		return
	}
	var servers []netip.Addr
	for _, o := range offers {
		if o.Address.IsValid() {
			servers = append(servers, o.Server)
		}
	}
	silence := "no DHCP server answers on " + e.link.Name
	switch mode := e.cfg.DHCP.Mode; {
	case mode == config.ModeServer && servers != nil:
		c.add(Failed, fmt.Sprintf("another DHCP server answers on %s, so machines may take its addresses: %s", e.link.Name, some(servers)),
			"stop it, or set `dhcp.mode: proxy` and remove `dhcp.range`")
	case servers != nil:
		c.describe("%s hands out addresses", some(servers))
	case e.dhcpPortTaken:
		c.follow("ports")
	case mode == config.ModeServer:
		c.describe("no other server answers")
	case mode == config.ModeOff:
		c.add(Warning, silence+", though one on this box would not hear the probe", "see that one runs, and that it points machines at bootd")
	case len(e.cfg.DHCP.Subnets) > 0:
		c.add(Warning, silence+", so only machines behind relays get an address", "if any boot on this network, start its DHCP server")
	default:
		c.add(Failed, silence+", and in proxy mode bootd hands out no addresses",
			"start the network's DHCP server, or set `dhcp.mode: server` and a `dhcp.range`; if the server answers only the MACs that it knows, pass --no-probe")
	}
}

func (e *exam) checkPXE(_ context.Context, c *Check) {
	offers, ok := e.otherOffers(c)
	if !ok {
		return
	}
	var pointers []netip.Addr
	reported := false // by the DHCP check
	for _, o := range offers {
		file := "a boot menu"
		if o.BootFile != "" {
			file = fmt.Sprintf("%q", o.BootFile)
		}
		cause := fmt.Sprintf("%s offers firmware %s from %s", o.Server, file, o.BootServer)
		switch {
		case !o.BootServer.IsValid():
		case o.BootServer == e.cfg.Address || strings.HasPrefix(o.BootFile, fmt.Sprintf("http://%s:%d/", e.cfg.Address, e.cfg.HTTPPort)):
			pointers = append(pointers, o.Server)
		case e.cfg.DHCP.Mode == config.ModeOff:
			c.add(Warning, cause+", and not bootd's", fmt.Sprintf("point it at %s, unless that file is an iPXE that goes on to bootd's /boot.ipxe", e.cfg.Address))
		case e.cfg.DHCP.Mode == config.ModeServer && o.Address.IsValid():
			reported = true
		default:
			c.add(Failed, cause+", so machines may boot that", "stop it, or remove its boot options")
		}
	}
	switch {
	case c.State != Passed:
	case reported:
		c.follow("dhcp")
	case pointers != nil:
		c.describe("%s points machines at bootd", some(pointers))
	case e.cfg.DHCP.Mode != config.ModeOff:
		c.describe("no other server offers a boot file")
	case offers == nil:
		c.follow("dhcp")
	default:
		c.add(Warning, "the DHCP server offered the probe no boot file, and in mode off bootd offers none",
			"give it the options that `bootd export` writes, or set `dhcp.mode: proxy`")
	}
}
