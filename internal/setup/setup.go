// Package setup makes a new site, with settings that fit its network.
package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/user"
	"path/filepath"
	"slices"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
)

const cannotWrite = "%w: name another directory with --dir, or run as a user who may write there"

// Operator is the person who sets a site up.
type Operator interface {
	// Choose names the interface that machines boot from, or gives "" to leave it unset.
	Choose(ctx context.Context, links []probe.Link) (string, error)
	Confirm(ctx context.Context, question string) (bool, error)
	// Ask gives the answer, or else the default.
	Ask(ctx context.Context, question, byDefault string) (string, error)
	Say(format string, args ...any)
	Warn(format string, args ...any)
}

// Setup completes a proposal from the network and from the operator.
type Setup struct {
	config.Proposal
	Operator Operator
	// KeyFiles hold SSH public keys that may log in to machines.
	KeyFiles []string
	// NoProbe keeps it from sending a DHCP request.
	NoProbe bool
	// Platform is none, baremetal, or "" to ask.
	Platform string
	Answers  Answers

	// addresses are the interface's, if bootd can use one of them.
	addresses []netip.Prefix
}

// Run makes a site in dir, and writes its bootd.yaml. It never replaces one.
func (s *Setup) Run(ctx context.Context, dir string) error {
	path := filepath.Join(dir, config.FileName)
	if _, err := os.Lstat(path); err == nil {
		return alreadyThere(path)
	}
	// Nobody should answer questions, and only then hear that it cannot write.
	if err := config.CreateDir(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, "profiles"), 0o755); err != nil {
		return fmt.Errorf(cannotWrite, err)
	}
	for _, file := range s.KeyFiles {
		keys, err := config.PublicKeys(file)
		if err != nil {
			return err
		}
		s.SSHKeys = append(s.SSHKeys, keys...)
	}
	if err := s.chooseNetwork(ctx); err != nil {
		return err
	}
	if err := s.offerKeys(ctx); err != nil {
		return err
	}
	if err := s.offerBareMetal(ctx); err != nil {
		return err
	}
	text, err := s.Render()
	if err != nil {
		return err
	}
	return writeNew(path, text)
}

func (s *Setup) chooseNetwork(ctx context.Context) error {
	links, err := probe.Links()
	if err != nil {
		return err
	}
	choices := slices.DeleteFunc(slices.Clone(links), func(l probe.Link) bool { return l.Flags&net.FlagLoopback != 0 })
	s.Interface, err = s.Operator.Choose(ctx, choices)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(links, func(l probe.Link) bool { return l.Name == s.Interface }); i >= 0 {
		if err := s.fit(ctx, links[i]); err != nil {
			return err
		}
	} else if s.Interface != "" {
		s.Operator.Warn("this box has no interface %q, so the settings were not fitted to its network.", s.Interface)
	}
	if s.Mode == config.ModeServer && !s.Range.First.IsValid() {
		s.Operator.Warn("there is no range of addresses to hand out, so only profiles get one: set `dhcp.range`.")
	}
	return nil
}

// fit chooses the DHCP mode, the gateway and the range from what is on a link.
func (s *Setup) fit(ctx context.Context, link probe.Link) error {
	// Of several addresses, take the one that serve will.
	var own netip.Prefix
	if cfg := (config.Config{Interface: link.Name, Admin: config.DefaultAdmin}); cfg.Resolve(link.Addresses) == nil {
		own = netip.PrefixFrom(cfg.Box, cfg.Network.CIDR.Bits())
		s.addresses, s.CIDR = link.Addresses, cfg.Network.CIDR
	} else {
		s.Operator.Warn("%[1]s has no IPv4 address, and bootd needs one: give it one, as with `ip address add 198.18.0.1/24 dev %[1]s`.", link.Name)
	}
	offers, probed := s.probe(ctx, link)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, o := range offers {
		if o.BootServer.IsValid() && o.BootServer != own.Addr() {
			s.Operator.Warn("%s already tells machines what to boot, and would compete with bootd.", o.Server)
		}
	}
	if i := slices.IndexFunc(offers, func(o probe.Offer) bool { return o.Address.IsValid() }); i >= 0 {
		return s.fitBeside(offers[i], own)
	}
	if !own.IsValid() {
		return nil
	}
	if (config.Subnet{CIDR: own.Masked()}).IsHost(link.Gateway) {
		s.Gateway = link.Gateway
	}
	s.Range = config.SuggestRange(own, s.Gateway)
	if probed {
		s.Operator.Say("No DHCP server answers, and machines need one.")
	}
	if probed && s.Mode == "" && s.Range.First.IsValid() {
		yes, err := s.Operator.Confirm(ctx, fmt.Sprintf("Shall bootd be the DHCP server on %s, and hand out %s?", link.Name, s.Range))
		if err != nil {
			return err
		}
		if yes {
			s.Mode = config.ModeServer
		} else {
			s.Operator.Warn("bootd hands out no addresses. To have it hand out %s, uncomment `dhcp`, `mode` and `range` in the file, or remove the file and run `init --dhcp server`.", s.Range)
		}
	}
	if s.Mode == config.ModeServer && s.Range.First.IsValid() {
		s.Operator.Say("bootd will hand out %s.", s.Range)
	}
	return nil
}

func (s *Setup) probe(ctx context.Context, link probe.Link) (offers []probe.Offer, probed bool) {
	switch {
	case !link.Up() || !link.Carrier():
		s.Operator.Warn("%s is down or has no carrier, so a DHCP server on it cannot be found.", link.Name)
		return nil, false
	case s.NoProbe || !link.Broadcasts():
		return nil, false
	}
	s.Operator.Say("Looking for a DHCP server on %s...", link.Name)
	offers, err := probe.Offers(ctx, &link.Interface, netip.Addr{})
	if err != nil && ctx.Err() == nil {
		s.Operator.Warn("cannot look for one (%v): `sudo bootd doctor` can.", err)
	}
	return offers, err == nil
}

// fitBeside fits the settings to a network that has a DHCP server.
func (s *Setup) fitBeside(offer probe.Offer, own netip.Prefix) error {
	if s.Mode == config.ModeServer {
		return fmt.Errorf("the DHCP server %s answers on %s, and two would fight, so nothing was written: leave out --dhcp server, or pass --no-probe if that server is about to go", offer.Server, s.Interface)
	}
	if s.Mode == "" {
		s.Mode = config.ModeProxy
	}
	s.Operator.Say("%s hands out addresses there. bootd leaves that to it (mode %s).", offer.Server, s.Mode)
	s.DNS = offer.DNS
	if !own.IsValid() || (config.Subnet{CIDR: own.Masked()}).IsHost(offer.Gateway) {
		s.Gateway = offer.Gateway
	}
	if own.IsValid() && !own.Contains(offer.Address) {
		s.Operator.Warn("it offers %s, which is not in %s's network %s: see that %[2]s has the right address.", offer.Address, s.Interface, own.Masked())
	}
	return nil
}

// offerKeys asks about each of the operator's public keys, unless keys were named.
func (s *Setup) offerKeys(ctx context.Context) error {
	if s.SSHKeys != nil {
		return nil
	}
	home, _ := os.UserHomeDir() // without one there is nothing to offer
	if operator, err := user.Lookup(os.Getenv("SUDO_USER")); err == nil {
		home = operator.HomeDir
	}
	files, _ := filepath.Glob(filepath.Join(home, ".ssh", "id_*.pub"))
	for _, file := range files {
		keys, err := config.PublicKeys(file)
		if err != nil {
			continue
		}
		yes, err := s.Operator.Confirm(ctx, "May the key in "+file+" log in to machines?")
		if err != nil {
			return err
		}
		if yes {
			s.SSHKeys = append(s.SSHKeys, keys...)
		}
	}
	return nil
}

func alreadyThere(path string) error {
	return fmt.Errorf("%s exists and was left as it is: edit it, or remove it first", path)
}

// writeNew claims the name first, since a file may have appeared during the questions.
func writeNew(path string, text []byte) error {
	claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, config.FileMode)
	if errors.Is(err, fs.ErrExist) {
		return alreadyThere(path)
	} else if err != nil {
		return fmt.Errorf(cannotWrite, err)
	}
	if err := errors.Join(claim.Close(), atomicfile.Write(path, text, config.FileMode)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
