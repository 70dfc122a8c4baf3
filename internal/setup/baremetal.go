package setup

import (
	"context"
	"fmt"
	"strings"

	"github.com/bootd/bootd/internal/site/config"
)

// offerBareMetal asks whether the cluster is to outlive the box, unless the platform
// was named, and then for what that platform needs.
func (s *Setup) offerBareMetal(ctx context.Context) error {
	if s.Platform == "" {
		yes, err := s.Operator.Confirm(ctx, "Shall the cluster outlive this box (platform baremetal)? That takes three machines, two spare addresses, and a DNS and a time server.")
		if !yes {
			return err
		}
	} else if s.Platform != "baremetal" {
		return nil
	}
	if s.Answers.DNS == "" {
		s.Answers.DNS = strings.Trim(fmt.Sprint(s.DNS), "[]")
	}
	// An answer that was given as a flag is not asked for, unless one is at fault.
	for again := false; ; again = true {
		if err := s.askBareMetal(ctx, again); err != nil {
			return err
		}
		fault := s.takeAnswers()
		if fault == nil {
			break
		}
		yes, err := s.Operator.Confirm(ctx, fault.Error()+". Answer again?")
		if err != nil {
			return err
		}
		if !yes {
			return fmt.Errorf("nothing was written: %w", fault)
		}
	}
	s.Operator.Say("Your own computers will need api.%[1]s = %[2]s and *.apps.%[1]s = %[3]s in their DNS server.", s.Answers.Domain, s.Answers.API, s.Answers.Ingress)
	return nil
}

// Answers are what platform baremetal needs, as the operator wrote them. DNS and NTP are lists.
type Answers struct{ Domain, API, Ingress, DNS, NTP string }

type question struct {
	answer     *string
	flag, text string
}

func (a *Answers) questions() []question {
	return []question{
		{&a.Domain, "--domain", "The cluster's name and domain, such as okd.example.com:"},
		{&a.API, "--api-address", "An unused address for the API, outside any DHCP range:"},
		{&a.Ingress, "--ingress-address", "Another for the routes:"},
		{&a.DNS, "--dns", "The address of a DNS server besides this box:"},
		{&a.NTP, "--ntp", "The address of a time server besides this box:"},
	}
}

func (s *Setup) askBareMetal(ctx context.Context, all bool) (err error) {
	for _, q := range s.Answers.questions() {
		if *q.answer == "" || all {
			*q.answer, err = s.Operator.Ask(ctx, q.text, *q.answer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeAnswers puts them in the proposal, and says why bootd would refuse that.
func (s *Setup) takeAnswers() error {
	for _, q := range s.Answers.questions() {
		if *q.answer == "" {
			return fmt.Errorf("platform baremetal needs %s: add that flag, or answer its question on a terminal", q.flag)
		}
	}
	name, base, dotted := strings.Cut(s.Answers.Domain, ".")
	if !dotted {
		return fmt.Errorf("%q is not a cluster's name and its base domain: write both, such as okd.example.com", name)
	}
	list := func(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
	s.BareMetal = &config.BareMetalProposal{
		Name: name, BaseDomain: base, API: s.Answers.API, Ingress: s.Answers.Ingress, DNS: list(s.Answers.DNS), NTP: list(s.Answers.NTP),
	}
	return s.Check(s.addresses)
}
