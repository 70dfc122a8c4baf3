package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/assets"
)

type fetchOptions struct {
	stream, mirror, tree string
	arches               []string
}

func (a *app) fetchCommand() *cobra.Command {
	var o fetchOptions
	cmd := &cobra.Command{
		Use:   "fetch [scos|centos]",
		Short: "Download and verify boot images; both kinds unless one is named",
		Example: "  bootd assets fetch\n" +
			"  bootd assets fetch scos --stream stream.json --arch x86_64,aarch64\n" +
			"  bootd assets fetch centos --mirror https://mirror.example.com/centos",
		Args: takes(0, 1),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.stream, "stream", "", "SCOS's stream JSON: a file, a URL or - (default: ask openshift-install)")
	flags.StringSliceVar(&o.arches, "arch", nil, "x86_64 (the default) or aarch64; may be repeated")
	flags.StringVar(&o.mirror, "mirror", "", "a URL that replaces upstream's scheme and host")
	flags.StringVar(&o.tree, "tree", "", "the URL of a CentOS Stream 9 tree (default: upstream's)")
	show := report(cmd, printAssets)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kinds, arches, err := o.choose(args)
		if err != nil {
			return usageError(cmd, err)
		}
		fetched, err := a.fetch(cmd, o, kinds, arches)
		a.warnIfUnused(cmd.ErrOrStderr(), fetched)
		return show(fetched, err)
	}
	return cmd
}

// choose gives what to fetch. Without --arch, the one architecture is empty.
func (o fetchOptions) choose(args []string) (kinds []assets.Kind, arches []boot.Arch, err error) {
	kinds = []assets.Kind{assets.SCOS, assets.CentOS}
	if len(args) > 0 {
		kind := assets.Kind(strings.ToLower(args[0]))
		switch {
		case !slices.Contains(kinds, kind):
			// What was typed may be a URL with a password.
			return nil, nil, errors.New("unknown kind of image to fetch: use scos or centos")
		case kind == assets.SCOS && o.tree != "", kind == assets.CentOS && o.stream != "":
			return nil, nil, errors.New("--stream is for scos, and --tree for centos")
		}
		kinds = []assets.Kind{kind}
	}
	for _, name := range o.arches {
		arch, err := boot.ParseArch(name)
		if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(arches, arch) {
			arches = append(arches, arch)
		}
	}
	if len(arches) == 0 {
		arches = []boot.Arch{""}
	}
	return kinds, arches, nil
}

func (a *app) fetch(cmd *cobra.Command, o fetchOptions, kinds []assets.Kind, arches []boot.Arch) (fetched assets.Catalog, err error) {
	ctx, meter := cmd.Context(), newMeter(cmd.ErrOrStderr())
	defer meter.erase()
	fetcher := assets.Fetcher{Mirror: o.mirror, Progress: meter.update}
	if slices.Contains(kinds, assets.SCOS) {
		stream, err := readStream(ctx, fetcher, o.stream, cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		for _, arch := range arches {
			if arch == "" {
				arch = boot.AMD64
			}
			set, err := fetcher.SCOS(ctx, a.assetsDir(), stream, arch)
			if err != nil {
				return nil, err
			}
			fetched = append(fetched, set)
		}
	}
	if slices.Contains(kinds, assets.CentOS) {
		for _, arch := range arches {
			set, err := fetcher.CentOS(ctx, a.assetsDir(), o.tree, arch)
			if err != nil {
				return nil, err
			}
			fetched = append(fetched, set)
		}
	}
	return fetched, nil
}

func readStream(ctx context.Context, fetcher assets.Fetcher, from string, stdin io.Reader) ([]byte, error) {
	switch {
	case from == "":
		return installerStream(ctx)
	case strings.Contains(from, "://"):
		return fetcher.Stream(ctx, from)
	}
	// Nothing interrupts a read from a terminal or a pipe, so after Ctrl-C it
	// is left to end with the process.
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = readLocalStream(from, stdin)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, errors.New("stopped while reading the stream")
	case err := <-done:
		// The name may be a URL with a password and no scheme.
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("%w: give a readable file, an http(s):// URL or -", e.Err)
		}
		if err != nil {
			return nil, fmt.Errorf("--stream: %w", err)
		}
		return data, nil
	}
}

func readLocalStream(from string, stdin io.Reader) ([]byte, error) {
	if from == "-" {
		return assets.ReadStream(stdin)
	}
	f, err := os.Open(from)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return assets.ReadStream(f)
}

func installerStream(ctx context.Context) ([]byte, error) {
	const command = "openshift-install coreos print-stream-json"
	path, err := exec.LookPath("openshift-install")
	if err != nil {
		return nil, errors.New("openshift-install is not on PATH: put your release's there, or pass --stream with the output of `" + command + "`")
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, "coreos", "print-stream-json")
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	data, err := cmd.Output()
	if err != nil {
		said := strings.TrimSpace(stderr.String())
		return nil, fmt.Errorf("`%s` failed (%w: %.200q): repair the installer, or pass --stream", command, err, said[strings.LastIndex(said, "\n")+1:])
	}
	return data, nil
}
