package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/site/config"
)

// completionTimeout is how long Tab may hang on a bootd that does not answer.
const completionTimeout = 2 * time.Second

// plainWord is all that reaches a shell. A hostname may come from a machine's
// disk, and the shells' scripts expand what they are given.
var plainWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]*$`)

var roleNames = []string{
	string(boot.RoleBootstrap), string(boot.RoleControlPlane), string(boot.RoleWorker), string(boot.RoleDiscovery), string(boot.RoleIgnore),
}

func completionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print the script that lets a shell complete commands and host names",
		Long: "Print the script that lets a shell complete commands, flags, host names, MACs, roles, groups and interfaces.\n" +
			"The packages install it. bash also needs the package bash-completion.",
		Example: "  source <(bootd completion bash)\n" +
			"  bootd completion zsh > \"${fpath[1]}/_bootd\"\n" +
			"  bootd completion fish > ~/.config/fish/completions/bootd.fish",
	}
	show := report(cmd, func(w io.Writer, c completionScript) { fmt.Fprint(w, c.Script) })
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var script strings.Builder
		switch root := cmd.Root(); args[0] {
		case "bash":
			err = root.GenBashCompletionV2(&script, true)
		case "zsh":
			err = root.GenZshCompletion(&script)
		case "fish":
			err = root.GenFishCompletion(&script, true)
		default:
			err = usageError(cmd, fmt.Errorf("%q is not bash, zsh or fish", args[0]))
		}
		return show(completionScript{args[0], script.String()}, err)
	}
	return cmd
}

type completionScript struct {
	Shell  string `json:"shell"`
	Script string `json:"script"`
}

// completeFlags completes the values of every command's flags, by their names.
func (a *app) completeFlags(root *cobra.Command) {
	flags := map[string]func() []string{
		"role":      func() []string { return roleNames },
		"arch":      func() []string { return []string{boot.AMD64.Linux(), boot.ARM64.Linux()} },
		"group":     a.groupNames,
		"cluster":   a.clusterNames,
		"interface": interfaceNames,
	}
	_ = root.MarkPersistentFlagDirname("dir") // it exists
	for _, cmd := range everyCommand(root) {
		for name, choices := range flags {
			// It fails for the commands that have no such flag.
			_ = cmd.RegisterFlagCompletionFunc(name, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				return offer(choices(), typed)
			})
		}
	}
}

func (a *app) completeArgument(cmd *cobra.Command, before []string, typed string) ([]string, cobra.ShellCompDirective) {
	var choices []string
	for _, form := range formsAt(cmd, len(before)) {
		switch {
		case form == "HOST", form == "NEW":
			choices = append(choices, slices.DeleteFunc(a.hostNames(cmd.Context()), func(name string) bool { return slices.Contains(before, name) })...)
		case form == "ROLE":
			choices = append(choices, roleNames...)
		case form == "DIR":
			return nil, cobra.ShellCompDirectiveFilterDirs
		case strings.Contains(form, "|") && form == strings.ToLower(form):
			choices = append(choices, strings.Split(form, "|")...)
		default:
			return nil, cobra.ShellCompDirectiveDefault // a file
		}
	}
	return offer(choices, typed)
}

// formsAt gives the words of a Use line that an argument may stand for: after
// the first of "HOST... [ROLE]", either.
func formsAt(cmd *cobra.Command, position int) (forms []string) {
	repeating := false
	for i, word := range argumentForms(cmd) {
		repeating = repeating || strings.Contains(word, "...")
		if i == position || i < position && repeating {
			forms = append(forms, strings.Trim(word, "[]."))
		}
	}
	return forms
}

func offer(choices []string, typed string) (offered []string, _ cobra.ShellCompDirective) {
	for _, choice := range choices {
		if plainWord.MatchString(choice) && strings.HasPrefix(choice, typed) {
			offered = append(offered, choice)
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}

// These ignore errors, since a completion cannot show one.

func (a *app) hostNames(ctx context.Context) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	hosts, _ := a.client().Hosts(ctx)
	for _, h := range hosts {
		names = append(names, h.Hostname, h.MAC.String())
	}
	return names
}

func (a *app) groupNames() []string {
	// Those of all hosts and of a role apply without being named.
	return slices.DeleteFunc(admin.Groups(a.dir), func(name string) bool { return name == "all" || slices.Contains(roleNames, name) })
}

func (a *app) clusterNames() []string {
	cfg, err := config.Load(a.dir)
	if err != nil {
		return nil
	}
	return cfg.ClusterNames()
}

func interfaceNames() (names []string) {
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		names = append(names, i.Name)
	}
	return names
}
