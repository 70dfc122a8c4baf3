// Command openshift-install stands in for OKD's installer. The package above
// this one builds it, and says what it writes.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// release is set by the linker, as the real installer's is.
var release = "unreleased"

func main() {
	root := &cobra.Command{Use: "openshift-install", SilenceErrors: true, SilenceUsage: true}
	dir := root.PersistentFlags().String("dir", ".", "assets directory")
	leaf := func(name string, run func() error) *cobra.Command {
		return &cobra.Command{Use: name, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return run() }}
	}
	unknown := func() error { return fmt.Errorf("the stand-in cannot %s", strings.Join(os.Args[1:], " ")) }
	create, coreos := leaf("create", unknown), leaf("coreos", unknown)
	create.AddCommand(
		leaf("manifests", func() error { return advance(*dir, (*state).writeManifests) }),
		leaf("single-node-ignition-config", func() error { return advance(*dir, (*state).writeSingleNode) }),
		leaf("ignition-configs", func() error { return advance(*dir, (*state).writeIgnition) }))
	coreos.AddCommand(leaf("print-stream-json", printStream))
	root.AddCommand(create, coreos, leaf("version", printVersion))
	if err := root.Execute(); err != nil {
		log("error", err.Error())
		os.Exit(3)
	}
}

func log(level, message string) {
	for line := range strings.SplitSeq(message, "\n") {
		fmt.Fprintf(os.Stderr, "level=%s msg=%s\n", level, line)
	}
}

func printVersion() error {
	_, err := fmt.Printf("%s %s\nrelease image registry.invalid/okd/scos-release:%[2]s\nrelease architecture amd64\n", os.Args[0], release)
	return err
}

func printStream() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	stream, err := os.ReadFile(filepath.Join(filepath.Dir(self), "stream.json"))
	if err == nil {
		_, err = os.Stdout.Write(stream)
	}
	return err
}
