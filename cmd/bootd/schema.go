package main

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/site"
)

// writtenSchemas is the result of `schema --out`.
type writtenSchemas struct {
	Dir string `json:"dir"`
}

func schemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schema [settings|profile|group]",
		Short: "Print the JSON Schema of bootd.yaml, a profile or a group",
		Long: "Print the JSON Schema of bootd.yaml, a profile or a group, with which an editor completes keys.\n" +
			"`bootd init` and `bootd serve` keep all three in the site's schemas/.",
		Example: "  bootd schema profile\n  bootd schema --out schemas",
	}
	out := cmd.Flags().String("out", "", "write all three into `DIR`")
	show := report(cmd, func(w io.Writer, schema json.RawMessage) { _ = printJSON(w, schema, "  ") })
	showWritten := report(cmd, func(w io.Writer, done writtenSchemas) {
		say(w, "%s has settings.json, profile.json and group.json.", done.Dir)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && *out != "" {
			return showWritten(writtenSchemas{*out}, site.WriteSchemas(*out))
		}
		for name, schema := range site.Schemas() {
			if len(args) == 1 && args[0] == name && *out == "" {
				return show(json.Marshal(schema))
			}
		}
		return usageError(cmd, errors.New("give either one of settings, profile and group, or --out"))
	}
	return cmd
}
