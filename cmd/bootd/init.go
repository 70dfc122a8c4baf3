package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/doctor/shellword"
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
		Args:    takes(0, 0),
	}
	iface := cmd.Flags().String("interface", "", "the interface on the PXE VLAN")
	mode := cmd.Flags().String("dhcp", "", "the DHCP `mode`: proxy, server (bootd hands out addresses) or off")
	noProbe := cmd.Flags().Bool("no-probe", false, "send no DHCP request, and so do not look for a server")
	keyFiles := cmd.Flags().StringArray("ssh-key", nil, "a `file` of SSH public keys that may log in to machines; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s := setup{Proposal: config.Proposal{Interface: *iface, Mode: config.Mode(*mode)}, out: cmd.OutOrStdout(), questions: newInterview(cmd), probes: !*noProbe}
		if !slices.Contains([]config.Mode{"", config.ModeProxy, config.ModeServer, config.ModeOff}, s.Mode) {
			return usageError(cmd, fmt.Errorf("--dhcp takes proxy, server or off, not %q", *mode))
		}
		path := filepath.Join(a.dir, config.FileName)
		if _, err := os.Lstat(path); err == nil {
			return alreadyThere(path)
		}
		// Nobody should answer questions, and only then hear that it cannot write.
		if err := os.MkdirAll(filepath.Join(a.dir, "profiles"), 0o755); err != nil {
			return fmt.Errorf("%w: name another directory with --dir, or run as a user who may write there", err)
		}
		for _, file := range *keyFiles {
			keys, err := config.PublicKeys(file)
			if err != nil {
				return err
			}
			s.SSHKeys = append(s.SSHKeys, keys...)
		}
		if err := s.run(cmd.Context()); err != nil {
			return err
		}
		text, err := s.Render()
		if err != nil {
			return err
		}
		if err := writeNew(path, text); err != nil {
			return err
		}
		a.printNextSteps(s.out, path, s.Interface != "")
		return nil
	}
	return cmd
}

func alreadyThere(path string) error {
	return fmt.Errorf("%s exists and was left as it is: edit it, or remove it first", path)
}

// writeNew claims the name first, since a file may have appeared during the questions.
func writeNew(path string, text []byte) error {
	claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return alreadyThere(path)
	} else if err != nil {
		return fmt.Errorf("%w: name another directory with --dir, or run as a user who may write there", err)
	}
	if err := errors.Join(claim.Close(), atomicfile.Write(path, text, 0o644)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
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
	steps := [][]string{
		{"sudo bootd doctor" + site, "finds what would stop a boot"},
		{start, "starts bootd"},
		{"http://" + config.DefaultAdmin.String() + "/", "is the dashboard, on this box; power a machine on, and it appears there"},
		{"sudo bootd dashboard" + site, "prints a link that signs in, to make changes there"},
	}
	fmt.Fprintln(w)
	if hasInterface {
		say(w, "Wrote %s. Next:", path)
	} else {
		say(w, "Wrote %s. Set `interface` in it to the one on the PXE VLAN. Then:", path)
	}
	table(w, "  ", steps)
}
