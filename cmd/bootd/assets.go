package main

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/doctor"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/inventory"
)

func (a *app) assetsCommand() *cobra.Command {
	return group("assets", "Manage boot images", a.fetchCommand(), a.importCommand(), a.listCommand())
}

func (a *app) assetsDir() string { return filepath.Join(a.dir, "assets") }

func (a *app) fetchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fetch [scos|centos]",
		Short: "Download and verify boot images; both kinds unless one is named",
		Example: "  bootd assets fetch\n" +
			"  bootd assets fetch scos --stream stream.json --arch x86_64,aarch64\n" +
			"  bootd assets fetch centos --mirror https://mirror.example.com/centos",
	}
	flags := cmd.Flags()
	stream := flags.String("stream", "", "SCOS's stream JSON: a file, a URL or - (default: ask openshift-install)")
	arches := flags.StringSlice("arch", nil, "x86_64 (the default) or aarch64; may be repeated")
	mirror := flags.String("mirror", "", "a URL that replaces upstream's scheme and host")
	tree := flags.String("tree", "", "the URL of a CentOS Stream 9 tree (default: upstream's)")
	show := report(cmd, printAssets)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		req := assets.Request{Stream: *stream, Stdin: cmd.InOrStdin(), Tree: *tree}
		if len(args) > 0 {
			req.Kind = assets.Kind(strings.ToLower(args[0]))
		}
		switch {
		case len(args) > 0 && req.Kind != assets.SCOS && req.Kind != assets.CentOS:
			// What was typed may be a URL with a password, so it is not repeated.
			return usageError(cmd, errors.New("unknown kind of image to fetch: use scos or centos"))
		case req.Kind == assets.SCOS && *tree != "", req.Kind == assets.CentOS && *stream != "":
			return usageError(cmd, errors.New("--stream is for scos, and --tree for centos"))
		}
		for _, name := range *arches {
			arch, err := boot.ParseArch(name)
			if err != nil {
				return usageError(cmd, err)
			}
			if !slices.Contains(req.Arches, arch) {
				req.Arches = append(req.Arches, arch)
			}
		}
		if err := config.CreateDir(a.dir); err != nil {
			return err
		}
		meter := newMeter(cmd.ErrOrStderr())
		fetched, err := assets.Fetcher{Mirror: *mirror, Progress: meter.update}.Fetch(cmd.Context(), a.assetsDir(), req)
		meter.erase()
		a.warnIfUnused(cmd.ErrOrStderr(), fetched)
		return show(fetched, err)
	}
	return cmd
}

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import scos|centos|secure-boot DIR",
		Short:   "Copy in boot images that keep their upstream names",
		Example: "  bootd assets import scos ~/Downloads\n  bootd assets import centos /mnt/centos-stream-9",
	}
	show := report(cmd, printAssets)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := config.CreateDir(a.dir); err != nil {
			return err
		}
		meter := newMeter(cmd.ErrOrStderr())
		imported, err := assets.Fetcher{Progress: meter.update}.Import(cmd.Context(), a.assetsDir(), assets.Kind(args[0]), args[1])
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
	}
	show := report(cmd, printAssets)
	cmd.RunE = func(*cobra.Command, []string) error {
		catalog, err := assets.Scan(a.assetsDir())
		return show(append(assets.Catalog{}, catalog...), err)
	}
	return cmd
}

func (a *app) warnIfUnused(w io.Writer, added assets.Catalog) {
	for _, line := range doctor.UnusedBuilds(a.dir, added) {
		say(w, "%s", line)
	}
}

func printAssets(w io.Writer, catalog assets.Catalog) {
	if len(catalog) == 0 {
		say(w, "No images yet. Add some with `bootd assets fetch` or `bootd assets import`.")
		return
	}
	rows := []textLine{cells("KIND", "BUILD", "ARCH", "SIZE")}
	for _, set := range catalog {
		rows = append(rows, cells(string(set.Kind), set.Build, set.Arch.Linux(), inventory.DiskSize(uint64(set.SizeBytes))))
	}
	table(w, "", rows)
}
