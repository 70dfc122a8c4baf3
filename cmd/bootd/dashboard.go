package main

import (
	"io"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin"
)

func (a *app) dashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Print a link that signs a browser in to the dashboard",
		Long: "Print a link that signs a browser in to the dashboard. The link holds the admin token, with which anyone\n" +
			"can reinstall every host, so keep it private. It is the only line on standard output.",
		Example: "  bootd dashboard\n  bootd dashboard --json | jq -r .token",
	}
	show := report(cmd, func(w io.Writer, s admin.SignIn) {
		say(w, "%s", s.Link)
		say(cmd.ErrOrStderr(), "Open this link to sign in. It holds the admin token: keep it private.")
		if tunnel := tunnelTo(s.URL); tunnel != "" {
			say(cmd.ErrOrStderr(), "If the browser is on another computer, first run there: ssh -L %s BOX", tunnel)
		}
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return show(a.client().SignIn(cmd.Context())) }
	return cmd
}

// tunnelTo gives the argument of `ssh -L` with which url works unchanged on
// another computer. It gives "" unless url is on loopback.
func tunnelTo(url string) string {
	_, target, _ := strings.Cut(url, "://")
	address, err := netip.ParseAddrPort(target)
	if err != nil || !address.Addr().IsLoopback() {
		return ""
	}
	return strings.TrimPrefix(target, "127.0.0.1:") + ":" + target
}
