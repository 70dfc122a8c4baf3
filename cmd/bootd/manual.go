package main

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var (
	environment = [][]string{
		{"BOOTD_DIR", "The site directory, unless --dir names one."},
		{"BOOTD_ADMIN_TOKEN", "The token for the dashboard and the API, unless `admin.token_file` names a file. Without either, bootd makes one."},
		{"NO_COLOR", "Turns colour off, unless it is empty."},
		{"TERM", "When it is `dumb`, nothing is coloured or redrawn."},
		{"HTTPS_PROXY, HTTP_PROXY, NO_PROXY", "The proxy for downloads."},
		{"SSH_AUTH_SOCK, HOME", "Where `cluster gather` looks for your SSH keys."},
	}
	siteFiles = [][]string{
		{defaultDir, "The site directory, by default. The rest are in it."},
		{"bootd.yaml", "The settings."},
		{"profiles/", "One YAML file for each host, and groups/. Edits take effect while bootd runs."},
		{"discovered/", "A draft profile for each host without a role."},
		{"cluster/", "The cluster's Ignition files and credentials."},
		{"assets/", "The boot images."},
		{"state/", "bootd's database, keys and admin socket."},
	}

	// roff would set these as typographic marks, which no shell reads.
	roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`)
	backquoted  = regexp.MustCompile("`([^`]*)`")
	// textBlocks finds runs of indented lines, and paragraphs.
	textBlocks = regexp.MustCompile(`( .*\n)+|(\S.*\n)+`)
)

func manualCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "manual",
		Short:   "Print the man page, bootd(1), in roff",
		Example: "  bootd manual | man -l -",
		Args:    takes(0, 0),
		Hidden:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), manual(cmd.Root()))
			return err
		},
	}
}

func manual(root *cobra.Command) string {
	var p page
	// It has no date, so that a package comes out the same from each build.
	fmt.Fprintf(&p, ".TH BOOTD 1 \"\" \"%s\" \"User Commands\"\n.nr HY 0\n.nh\n.ad l\n", roffEscapes.Replace(words("bootd", version)))
	p.heading(".SH", "NAME")
	p.text("bootd - " + root.Short)
	p.heading(".SH", "SYNOPSIS")
	p.text("`bootd` COMMAND [ARGUMENT]... [FLAG]...")
	p.heading(".SH", "DESCRIPTION")
	p.prose(root.Long + "\n\nHOST is a MAC in any spelling, a hostname or an address. Every command takes:")
	p.terms([][]string{{"--dir DIR", "The site directory. The default is $BOOTD_DIR, else " + defaultDir + "."}, {"-h, --help", "Print the command's help."}})
	p.heading(".SH", "COMMANDS")
	for _, cmd := range everyCommand(root) {
		if cmd.IsAvailableCommand() && !cmd.HasSubCommands() {
			p.command(cmd)
		}
	}
	p.heading(".SH", "ENVIRONMENT")
	p.terms(environment)
	p.heading(".SH", "FILES")
	p.terms(siteFiles)
	p.heading(".SH", "EXIT STATUS")
	p.terms(exitCodes)
	return p.String()
}

// page is a document in roff's man macros.
type page struct{ strings.Builder }

func (p *page) heading(macro, title string) {
	fmt.Fprintf(p, "%s \"%s\"\n", macro, roffEscapes.Replace(title))
}

// roff escapes whole lines, and keeps each from reading as a request.
func roff(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(`\&` + backquoted.ReplaceAllString(roffEscapes.Replace(line), `\fB$1\fR`))
	}
	return out.String()
}

func (p *page) text(line string) { p.WriteString(roff(line + "\n")) }

// prose sets a help text, whose indented lines stay as they are.
func (p *page) prose(text string) {
	for i, block := range textBlocks.FindAllString(text+"\n", -1) {
		if i > 0 {
			p.WriteString(".PP\n")
		}
		if strings.HasPrefix(block, " ") {
			p.WriteString(".EX\n" + roff(block) + ".EE\n")
		} else {
			p.WriteString(roff(block))
		}
	}
}

func (p *page) terms(rows [][]string) {
	for _, row := range rows {
		p.WriteString(".TP\n")
		p.text("`" + row[0] + "`")
		p.text(row[1])
	}
}

func (p *page) command(cmd *cobra.Command) {
	p.heading(".SS", cmd.Parent().CommandPath()+" "+cmd.Use)
	p.prose(cmp.Or(cmd.Long, cmd.Short+".") + "\n" + cmd.Example)
	var flags [][]string
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := words("--"+f.Name, value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "false", "0", "[]"}, f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		if !f.Hidden {
			flags = append(flags, []string{name, usage})
		}
	})
	p.terms(flags)
}
