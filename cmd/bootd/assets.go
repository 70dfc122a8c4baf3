package main

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/assets"
	"github.com/bootd/bootd/inventory"
)

func (a *app) assetsCommand() *cobra.Command {
	return group("assets", "Manage boot images", a.fetchCommand(), a.importCommand(), a.listCommand())
}

func (a *app) assetsDir() string { return filepath.Join(a.dir, "assets") }

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import scos|centos|secure-boot DIR",
		Short:   "Copy in boot images that keep their upstream names",
		Example: "  bootd assets import scos ~/Downloads\n  bootd assets import centos /mnt/centos-stream-9",
		Args:    takes(2, 2),
	}
	show := report(cmd, printAssets)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		meter := newMeter(cmd.ErrOrStderr())
		imported, err := assets.ImportWithProgress(cmd.Context(), a.assetsDir(), assets.Kind(args[0]), args[1], meter.update)
		meter.erase()
		if errors.Is(err, assets.ErrKind) {
			return usageError(cmd, err)
		}
		return show(imported, err)
	}
	return cmd
}

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the boot images, newest first",
		Example: "  bootd assets list\n  bootd assets list --json",
		Args:    takes(0, 0),
	}
	show := report(cmd, printAssets)
	cmd.RunE = func(*cobra.Command, []string) error {
		catalog, err := assets.Scan(a.assetsDir())
		return show(append(assets.Catalog{}, catalog...), err)
	}
	return cmd
}

func printAssets(w io.Writer, catalog assets.Catalog) {
	if len(catalog) == 0 {
		say(w, "No images yet. Add some with `bootd assets fetch` or `bootd assets import`.")
		return
	}
	rows := [][]string{{"KIND", "BUILD", "ARCH", "SIZE"}}
	for _, set := range catalog {
		rows = append(rows, []string{string(set.Kind), set.Build, set.Arch.Linux(), inventory.DiskSize(uint64(set.SizeBytes))})
	}
	table(w, "", rows)
}
