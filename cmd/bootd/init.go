package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/config"
)

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a commented bootd.yaml",
		Example: "  bootd init --interface eth1",
		Args:    takes(0, 0),
	}
	iface := cmd.Flags().String("interface", "", "the interface on the PXE VLAN")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path := filepath.Join(a.dir, config.FileName)
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists and was left as it is: edit it, or remove it first", path)
		}
		if err := os.MkdirAll(filepath.Join(a.dir, "profiles"), 0o755); err != nil {
			return fmt.Errorf("%w: name another directory with --dir, or run as a user who may write there", err)
		}
		if err := atomicfile.Write(path, config.Starter(*iface), 0o644); err != nil {
			return err
		}
		next := "Read it through"
		if *iface == "" {
			next = "Set `interface` in it"
		}
		say(cmd.OutOrStdout(), "Wrote %s. %s, then run `bootd serve`.", path, next)
		return nil
	}
	return cmd
}
