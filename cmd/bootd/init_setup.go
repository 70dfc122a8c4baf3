package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site/config"
)

// setup completes a proposal from the network and from the operator.
type setup struct {
	config.Proposal
	out io.Writer
	// questions is nil without a terminal.
	questions *interview
	probes    bool
}

func (s *setup) run(ctx context.Context) error {
	links, err := probe.Links()
	if err != nil {
		return err
	}
	choices := slices.DeleteFunc(slices.Clone(links), func(l probe.Link) bool { return l.Flags&net.FlagLoopback != 0 })
	s.list(choices)
	if s.Interface == "" && s.questions != nil && len(choices) > 0 {
		if err := s.choose(ctx, choices); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(links, func(l probe.Link) bool { return l.Name == s.Interface }); i >= 0 {
		if err := s.fit(ctx, links[i]); err != nil {
			return err
		}
	} else if s.Interface != "" {
		s.warn("this box has no interface %q, so the settings were not fitted to its network.", s.Interface)
	}
	if s.Mode == config.ModeServer && !s.Range.First.IsValid() {
		s.warn("there is no range of addresses to hand out, so only profiles get one: set `dhcp.range`.")
	}
	return s.offerKeys(ctx)
}

func (s *setup) warn(format string, args ...any) {
	printLines(s.out, textLine{{"warning: ", tintYellow}, {text: fmt.Sprintf(format, args...)}})
}

func (s *setup) list(links []probe.Link) {
	rows := [][]string{{"", "INTERFACE", "ADDRESS", "LINK", ""}}
	for i, l := range links {
		state, route := "up", ""
		if !l.Up() {
			state = "down"
		} else if !l.Carrier() {
			state = "no carrier"
		}
		if l.Default {
			route = "has the default route"
		}
		rows = append(rows, []string{strconv.Itoa(i + 1), l.Name, orDash(strings.Trim(fmt.Sprint(l.Addresses), "[]")), state, route})
	}
	table(s.out, "", rows)
	fmt.Fprintln(s.out)
}

// choose has no default, even with one interface.
func (s *setup) choose(ctx context.Context, links []probe.Link) error {
	for {
		answer, err := s.questions.ask(ctx, "Which one is on the network that machines boot from? Give its name or number:")
		if err != nil {
			return err
		}
		i := slices.IndexFunc(links, func(l probe.Link) bool { return l.Name == answer })
		if number, err := strconv.Atoi(answer); i < 0 && err == nil {
			i = number - 1
		}
		if i >= 0 && i < len(links) {
			s.Interface = links[i].Name
			return nil
		}
	}
}

func (s *setup) fit(ctx context.Context, link probe.Link) error {
	// Of several addresses, take the one that serve will.
	var own netip.Prefix
	if cfg := (config.Config{Interface: link.Name, Admin: config.DefaultAdmin}); cfg.Resolve(link.Addresses) == nil {
		own = netip.PrefixFrom(cfg.Address, cfg.Network.CIDR.Bits())
	} else {
		s.warn("%[1]s has no IPv4 address, and bootd needs one: give it one, as with `ip address add 192.0.2.1/24 dev %[1]s`.", link.Name)
	}
	offers, probed := s.probe(ctx, link)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, o := range offers {
		if o.BootServer.IsValid() && o.BootServer != own.Addr() {
			s.warn("%s already tells machines what to boot, and would compete with bootd.", o.Server)
		}
	}
	if i := slices.IndexFunc(offers, func(o probe.Offer) bool { return o.Address.IsValid() }); i >= 0 {
		return s.beside(offers[i], own)
	}
	if !own.IsValid() {
		return nil
	}
	if (config.Subnet{CIDR: own.Masked()}).IsHost(link.Gateway) {
		s.Gateway = link.Gateway
	}
	s.Range = config.SuggestRange(own, s.Gateway)
	if probed {
		say(s.out, "No DHCP server answers, and machines need one.")
	}
	if probed && s.Mode == "" && s.Range.First.IsValid() {
		yes, err := s.questions.confirm(ctx, fmt.Sprintf("Shall bootd be the DHCP server on %s, and hand out %s?", link.Name, s.Range))
		if err != nil {
			return err
		}
		if yes {
			s.Mode = config.ModeServer
		} else {
			s.warn("bootd hands out no addresses. To have it hand out %s, uncomment `dhcp`, `mode` and `range` in the file, or remove the file and run `init --dhcp server`.", s.Range)
		}
	}
	if s.Mode == config.ModeServer && s.Range.First.IsValid() {
		say(s.out, "bootd will hand out %s.", s.Range)
	}
	return nil
}

func (s *setup) probe(ctx context.Context, link probe.Link) (offers []probe.Offer, probed bool) {
	switch {
	case !link.Up() || !link.Carrier():
		s.warn("%s is down or has no carrier, so a DHCP server on it cannot be found.", link.Name)
		return nil, false
	case !s.probes || !link.Broadcasts():
		return nil, false
	}
	say(s.out, "Looking for a DHCP server on %s...", link.Name)
	offers, err := probe.Offers(ctx, &link.Interface)
	if err != nil && ctx.Err() == nil {
		s.warn("cannot look for one (%v): `sudo bootd doctor` can.", err)
	}
	return offers, err == nil
}

// beside fits the settings to a network that has a DHCP server.
func (s *setup) beside(offer probe.Offer, own netip.Prefix) error {
	if s.Mode == config.ModeServer {
		return fmt.Errorf("the DHCP server %s answers on %s, and two would fight, so nothing was written: leave out --dhcp server, or pass --no-probe if that server is about to go", offer.Server, s.Interface)
	}
	if s.Mode == "" {
		s.Mode = config.ModeProxy
	}
	say(s.out, "%s hands out addresses there. bootd leaves that to it (mode %s).", offer.Server, s.Mode)
	if s.DNS = offer.DNS; !own.IsValid() || (config.Subnet{CIDR: own.Masked()}).IsHost(offer.Gateway) {
		s.Gateway = offer.Gateway
	}
	if own.IsValid() && !own.Contains(offer.Address) {
		s.warn("it offers %s, which is not in %s's network %s: see that %[2]s has the right address.", offer.Address, s.Interface, own.Masked())
	}
	return nil
}

func (s *setup) offerKeys(ctx context.Context) error {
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
		if yes, err := s.questions.confirm(ctx, "May the key in "+file+" log in to machines?"); err != nil {
			return err
		} else if yes {
			s.SSHKeys = append(s.SSHKeys, keys...)
		}
	}
	return nil
}

// interview asks the operator at a terminal.
type interview struct {
	in  *bufio.Reader
	out io.Writer
}

// newInterview gives nil unless both ends are a terminal.
func newInterview(cmd *cobra.Command) *interview {
	in, ok := cmd.InOrStdin().(*os.File)
	if !ok || !isTerminal(in) || !isTerminal(cmd.OutOrStdout()) {
		return nil
	}
	return &interview{bufio.NewReader(in), cmd.OutOrStdout()}
}

func (q *interview) ask(ctx context.Context, question string) (string, error) {
	fmt.Fprint(q.out, printable(question), " ")
	// A read from the terminal cannot be interrupted; it ends with the process.
	lines := make(chan string, 1)
	go func() {
		defer close(lines)
		if line, err := q.in.ReadString('\n'); err == nil || line != "" {
			lines <- strings.TrimSpace(line)
		}
	}()
	select {
	case line, answered := <-lines:
		if !answered {
			fmt.Fprintln(q.out)
			return "", errors.New("there was no answer, so nothing was written: answer, or pass --interface and --dhcp")
		}
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// confirm gives no when there is nobody to ask.
func (q *interview) confirm(ctx context.Context, question string) (bool, error) {
	if q == nil {
		return false, nil
	}
	answer, err := q.ask(ctx, question+" [y/N]")
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)), err
}
