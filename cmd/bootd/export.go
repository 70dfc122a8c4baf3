package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/convert/export"
	"github.com/bootd/bootd/internal/offline"
	"github.com/bootd/bootd/internal/site/config"
)

const exportDHCPHelp = `.

Beside bootd as a proxy, the server needs only the reservations. With dhcp.mode: off it gets a
whole config: subnets, reservations, and a boot file for each kind of firmware.`

func (a *app) exportCommand() *cobra.Command {
	return group("export", "Write config for your own DHCP, DNS and balancer, or list the hosts",
		a.exportDHCPCommand("dnsmasq", "Print DHCP config for dnsmasq", "/etc/dnsmasq.d/bootd.conf"),
		a.exportDHCPCommand("kea", "Print config for Kea's DHCPv4 server", "kea-dhcp4.conf"),
		a.exportDHCPCommand("dhcpd", "Print config for ISC dhcpd", "/etc/dhcp/bootd.conf"),
		a.exportBINDCommand(),
		a.exportFileCommand("haproxy", "Print HAProxy config for the cluster's four ports", "/etc/haproxy/haproxy.cfg", &export.Options{}),
		a.exportFileCommand("keepalived", "Print this box's keepalived config, for failover", "/etc/keepalived/keepalived.conf", &export.Options{}),
		a.exportFileCommand("ansible", "Print an Ansible inventory, with groups by role and group", "inventory.yaml", &export.Options{}),
		a.exportFileCommand("csv", "Print the hosts and their hardware, for a spreadsheet", "hosts.csv", &export.Options{}))
}

func (a *app) exportFileCommand(format, short, usualPath string, options *export.Options) *cobra.Command {
	cmd := &cobra.Command{Use: format, Short: short, Example: "  bootd export " + format + " > " + usualPath}
	// A config that a full disk cut short must not pass for a whole one.
	var unwritten error
	show := report(cmd, func(w io.Writer, result export.Result) { _, unwritten = io.WriteString(w, result.Files[0].Text) })
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		err := show(a.export(cmd, format, *options))
		return cmp.Or(err, unwritten)
	}
	return cmd
}

func (a *app) exportDHCPCommand(format, short, usualPath string) *cobra.Command {
	options := &export.Options{}
	cmd := a.exportFileCommand(format, short, usualPath, options)
	cmd.Long = short + exportDHCPHelp
	cmd.Example += "\n  bootd export " + format + " --mode off --range 198.18.0.100-198.18.0.199"
	cmd.Flags().StringVar((*string)(&options.Mode), "mode", "", "bootd's dhcp.mode beside this server: proxy or off (default: proxy if it is now, else off)")
	cmd.Flags().StringSliceVar(&options.Ranges, "range", nil, "a pool for machines without a reservation, as `FIRST-LAST`; one for each subnet")
	return cmd
}

func (a *app) exportBINDCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "bind --out DIR",
		Short:   "Write the cluster's forward and reverse zones for BIND",
		Long:    "Write the cluster's forward and reverse zones for BIND, and a named.conf.bootd to include.",
		Example: "  bootd export bind --out /etc/bind/bootd\n  bootd export bind --out zones --zone-dir /var/named --serial 2026010101",
	}
	var options export.Options
	out := cmd.Flags().String("out", "", "write the files to `DIR`")
	cmd.Flags().StringVar(&options.ZoneDir, "zone-dir", "", "the `DIR` where BIND will find the zones (default: that of --out)")
	cmd.Flags().Uint32Var(&options.Serial, "serial", 1, "the zones' serial number, which secondaries need to see rise")
	show := report(cmd, func(w io.Writer, result export.Result) {
		for _, file := range result.Files {
			say(w, "Wrote %s.", filepath.Join(*out, file.Name))
		}
		say(w, `Add this to named.conf, and run `+"`rndc reload`"+`: include "%s";`, filepath.Join(options.ZoneDir, "named.conf.bootd"))
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *out == "" && wantsJSON(cmd) {
			return show(a.export(cmd, "bind", options))
		} else if *out == "" {
			return usageError(cmd, errors.New("BIND needs several files, so name a directory with --out"))
		}
		dir, err := filepath.Abs(*out)
		if err != nil {
			return err
		}
		options.ZoneDir = cmp.Or(options.ZoneDir, dir)
		result, err := a.export(cmd, "bind", options)
		if err != nil {
			return err
		}
		for _, file := range result.Files {
			if err := atomicfile.Save(filepath.Join(dir, filepath.Base(file.Name)), []byte(file.Text)); err != nil {
				return fmt.Errorf("cannot write %s: %w: name another directory with --out", file.Name, err)
			}
		}
		return show(result, nil)
	}
	return cmd
}

// export prints the notes on standard error, apart from the config.
func (a *app) export(cmd *cobra.Command, format string, options export.Options) (export.Result, error) {
	result, err := a.client().Export(cmd.Context(), format, options)
	if _, noSite := os.Stat(filepath.Join(a.dir, config.FileName)); errors.Is(err, client.ErrNotRunning) && noSite == nil {
		result, err = offline.Export(a.dir, format, options)
	}
	if err != nil {
		return result, err
	}
	for _, note := range result.Notes {
		say(cmd.ErrOrStderr(), "note: %s", note)
	}
	return result, nil
}
