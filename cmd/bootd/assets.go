package main

import (
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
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
		a.warnIfUnused(cmd.ErrOrStderr(), imported)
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

// warnIfUnused speaks up when hosts would install none of the SCOS builds that
// were just added for their architecture.
func (a *app) warnIfUnused(w io.Writer, added assets.Catalog) {
	cfg, err := config.Load(a.dir)
	if err != nil {
		return // Broken settings may name any build.
	}
	snap := site.Load(a.dir, cfg)
	for _, arch := range []boot.Arch{boot.AMD64, boot.ARM64} {
		set, isNew := added.Pick(assets.SCOS, arch, "")
		used, missing := fleet.Image(cfg, snap, arch)
		if !isNew || slices.ContainsFunc(added, func(s assets.Set) bool { return s.Dir == used.Dir }) {
			continue
		}
		build, why, cure := used.Build, "the highest here", "To install "+set.Build+", set it as `install.build` in bootd.yaml and restart bootd."
		if cfg.Install.Build != "" {
			build, why = cfg.Install.Build, "which `install.build` names"
		} else if snap.Cluster.Build != "" {
			build, why, cure = snap.Cluster.Build, "that of the cluster's release", "Nothing uses "+set.Build+"."
		}
		if missing != nil {
			say(w, "%s hosts are held until there is build %s, %s. %s", arch.Linux(), build, why, cure)
		} else {
			say(w, "%s hosts install build %s, %s. %s", arch.Linux(), build, why, cure)
		}
	}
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
