package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/doctor/shellword"
	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/setup"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Choose the interface, and write a bootd.yaml that fits its network",
		Long: "List the interfaces, look for a DHCP server on the one that you choose, and write a commented bootd.yaml that fits.\n" +
			"On a terminal it asks. It never guesses an interface, never hands out addresses unless you say so, and never\n" +
			"overwrites bootd.yaml.",
		Example: "  sudo bootd init\n  sudo bootd init --interface eth1 --dhcp server --ssh-key ~/.ssh/id_ed25519.pub",
	}
	var s setup.Setup
	iface := cmd.Flags().String("interface", "", "the interface on the PXE VLAN")
	cmd.Flags().StringVar((*string)(&s.Mode), "dhcp", "", "the DHCP `mode`: proxy, server (bootd hands out addresses) or off")
	cmd.Flags().BoolVar(&s.NoProbe, "no-probe", false, "send no DHCP request, and so do not look for a server")
	cmd.Flags().StringArrayVar(&s.KeyFiles, "ssh-key", nil, "a `file` of SSH public keys that may log in to machines; may be repeated")
	cmd.Flags().StringVar(&s.Platform, "platform", "", "none, or baremetal for a cluster that outlives this box")
	cmd.Flags().StringVar(&s.Answers.Domain, "domain", "", "for baremetal: the cluster's name and domain, such as okd.example.com")
	cmd.Flags().StringVar(&s.Answers.API, "api-address", "", "for baremetal: an unused `address` for the API")
	cmd.Flags().StringVar(&s.Answers.Ingress, "ingress-address", "", "for baremetal: an unused `address` for the routes")
	cmd.Flags().StringVar(&s.Answers.DNS, "dns", "", "for baremetal: the `addresses` of DNS servers besides this box")
	cmd.Flags().StringVar(&s.Answers.NTP, "ntp", "", "for baremetal: the `addresses` of time servers besides this box")
	show := report(cmd, func(w io.Writer, done initResult) { a.printNextSteps(w, done.File, done.Interface != "") })
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !slices.Contains([]string{"", "none", "baremetal"}, s.Platform) {
			return usageError(cmd, fmt.Errorf("--platform takes none or baremetal, not %q", s.Platform))
		}
		if s.Platform != "baremetal" && s.Answers != (setup.Answers{}) {
			return usageError(cmd, errors.New("the flags for baremetal need --platform baremetal"))
		}
		if !slices.Contains([]config.Mode{"", config.ModeProxy, config.ModeServer, config.ModeOff}, s.Mode) {
			return usageError(cmd, fmt.Errorf("--dhcp takes proxy, server or off, not %q", s.Mode))
		}
		o := operator{prompt{out: proseOut(cmd)}, *iface}
		if isTerminal(cmd.InOrStdin()) && isTerminal(o.out) {
			o.in = bufio.NewReader(cmd.InOrStdin())
		}
		s.Operator = o
		if err := s.Run(cmd.Context(), a.dir); err != nil {
			return err
		}
		a.writeGitignore(cmd.ErrOrStderr())
		if err := site.WriteSchemas(filepath.Join(a.dir, site.SchemasDir)); err != nil {
			warn(cmd.ErrOrStderr(), "%v", err)
		}
		return show(initResult{filepath.Join(a.dir, config.FileName), s.Interface, cmp.Or(s.Mode, config.ModeProxy)}, nil)
	}
	return cmd
}

type initResult struct {
	File      string      `json:"file"`
	Interface string      `json:"interface"`
	DHCPMode  config.Mode `json:"dhcp_mode"`
}

// operator is the person who runs `bootd init`.
type operator struct {
	prompt
	// iface is the interface that they named with the flag, if any.
	iface string
}

func (o operator) Say(format string, args ...any)  { say(o.out, format, args...) }
func (o operator) Warn(format string, args ...any) { warn(o.out, format, args...) }

// Choose has no default, even with one interface.
func (o operator) Choose(ctx context.Context, links []probe.Link) (string, error) {
	printLinks(o.out, links)
	if o.iface != "" || o.in == nil || len(links) == 0 {
		return o.iface, nil
	}
	for {
		answer, err := o.ask(ctx, "Which one is on the network that machines boot from? Give its name or number:")
		if err != nil || slices.ContainsFunc(links, func(l probe.Link) bool { return l.Name == answer }) {
			return answer, err
		}
		if number, _ := strconv.Atoi(answer); number >= 1 && number <= len(links) {
			return links[number-1].Name, nil
		}
	}
}

func printLinks(w io.Writer, links []probe.Link) {
	rows := []textLine{cells("", "INTERFACE", "ADDRESS", "LINK", "")}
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
		rows = append(rows, cells(strconv.Itoa(i+1), l.Name, orDash(strings.Trim(fmt.Sprint(l.Addresses), "[]")), state, route))
	}
	table(w, "", rows)
	fmt.Fprintln(w)
}

func (a *app) printNextSteps(w io.Writer, path string, hasInterface bool) {
	site := ""
	if a.dir != defaultDir && a.dir != os.Getenv("BOOTD_DIR") {
		site = " --dir " + shellword.Quote(a.dir)
	}
	start := "sudo bootd serve" + site
	if a.service() != nil {
		start = "sudo systemctl enable --now bootd"
	}
	steps := []textLine{
		cells("sudo bootd doctor"+site, "finds what would stop a boot"),
		cells(start, "starts bootd"),
		cells("http://"+config.DefaultAdmin.String()+"/", "is the dashboard, on this box; power a machine on, and it appears there"),
		cells("sudo bootd dashboard"+site, "prints a link that signs in, to make changes there"),
	}
	fmt.Fprintln(w)
	if hasInterface {
		say(w, "Wrote %s. Next:", path)
	} else {
		say(w, "Wrote %s. Set `interface` in it to the one on the PXE VLAN. Then:", path)
	}
	table(w, "  ", steps)
}
