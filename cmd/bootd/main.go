// Command bootd is a network boot appliance for OKD on bare metal.
package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/admin/client"
	"github.com/bootd/bootd/internal/agent"
)

const defaultDir = "/var/lib/bootd"

// Help lists commands in the order in which a newcomer needs them.
func init() { cobra.EnableCommandSorting = false }

func main() {
	if name := filepath.Base(os.Args[0]); name == "init" || name == "inventory-agent" {
		os.Exit(agent.Main(os.Args))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := execute(ctx, newRoot())
	stop()
	os.Exit(status)
}

// app is what every command shares.
type app struct {
	dir string
	// cluster is the value of --cluster.
	cluster string
}

func (a *app) client() client.Client {
	return client.Client{Dir: a.dir, ClusterName: strings.ToLower(a.cluster)}
}

const introduction = `bootd boots machines from the network, reads their hardware, and installs an OKD cluster on them.

To see a first machine, run these in turn:
  bootd init      choose the interface, and write bootd.yaml
  bootd doctor    find what would stop a boot
  bootd serve     run the appliance, unless bootd.service does
Then start a machine from the network, and watch it arrive in ` + "`bootd hosts --watch`."

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:   "bootd",
		Short: "Boot, inventory and install the machines of an OKD cluster",
		Long:  introduction,
		Example: "  bootd hosts --watch\n" +
			"  bootd assign 52:54:00:aa:bb:01 control-plane --hostname cp0\n" +
			"  bootd cluster wait install-complete",
		Args:          onlyCommands,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.dir, "dir", cmp.Or(os.Getenv("BOOTD_DIR"), defaultDir), "the site directory (or $BOOTD_DIR)")
	root.SetFlagErrorFunc(flagError)
	root.PersistentPreRunE = a.actAsOwner
	list := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	list("Set up", a.initCommand(), a.doctorCommand(), a.serveCommand(), a.assetsCommand(), a.checkCommand(), schemaCommand())
	list("See the machines", a.hostsCommand(), a.showCommand(), a.eventsCommand(), a.operationsCommand(), a.dashboardCommand())
	list("Install them", a.assignCommand(), a.planCommand(), a.clusterCommand())
	list("Look after them", a.rebootCommand(), a.powerCommand(), a.rediscoverCommand(), a.reinstallCommand(), a.replaceCommand(), a.removeCommand(), a.eraseCommand(), a.trustCommand(), a.forgetCommand())
	list("Move data in and out", group("import", "Make profiles from what you already have", a.importCSVCommand(), a.importMatchboxCommand(), a.importAgentConfigCommand()),
		a.exportCommand(), a.backupCommand(), a.restoreCommand())
	list("Run several boxes", a.failoverCommand(), a.storeCommand())
	root.AddCommand(completionCommand(), versionCommand())
	addExitCodesToHelp(root)
	for _, cmd := range everyCommand(root) {
		if !cmd.HasSubCommands() {
			cmd.Args, cmd.ValidArgsFunction = checkCount, a.completeArgument
		}
	}
	a.completeFlags(root)
	return root
}

// everyCommand gives cmd and all below it, in the order of the help.
func everyCommand(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, everyCommand(child)...)
	}
	return all
}
