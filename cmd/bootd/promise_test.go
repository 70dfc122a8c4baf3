package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bootd/bootd/lab/promises"
)

func TestPromisedCommands(t *testing.T) {
	t.Setenv("BOOTD_DIR", "")
	var lines []string
	for _, cmd := range everyCommand(newRoot()) {
		if cmd.Hidden {
			continue
		}
		name := cmd.CommandPath()
		lines = append(lines, name)
		for _, alias := range cmd.Aliases {
			lines = append(lines, name+" alias "+alias)
		}
		// Three stands for any more.
		for n := range 4 {
			if !cmd.HasSubCommands() && cmd.ValidateArgs(make([]string, n)) == nil {
				lines = append(lines, fmt.Sprintf("%s (arguments: %d)", name, n))
			}
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s --%s %s = %s", name, f.Name, f.Value.Type(), f.DefValue), " = "))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s --%s is -%s", name, f.Name, f.Shorthand))
			}
			if cmd.PersistentFlags().Lookup(f.Name) != nil {
				lines = append(lines, fmt.Sprintf("%s --%s is inherited", name, f.Name))
			}
		})
	}
	for meaning, code := range map[string]int{
		"success": exitSuccess, "failure": exitFailure, "usage": exitUsage, "not running": exitNotRunning, "interrupted": exitInterrupted,
	} {
		lines = append(lines, fmt.Sprintf("exit %d is %s", code, meaning))
	}
	for _, row := range exitCodes {
		lines = append(lines, "exit "+row[0].text)
	}
	promises.Hold(t, "commands", lines)
}

func TestPromisedJSON(t *testing.T) {
	prints, usual := map[*cobra.Command][]reflect.Type{}, onReport
	onReport = func(cmd *cobra.Command, result reflect.Type) { prints[cmd] = append(prints[cmd], result) }
	defer func() { onReport = usual }()

	var lines []string
	for _, cmd := range everyCommand(newRoot()) {
		if cmd.Flags().Lookup("json") != nil && prints[cmd] == nil {
			t.Errorf("%s has --json, and does not print through report", cmd.CommandPath())
		}
		for i, result := range prints[cmd] {
			name := cmd.CommandPath()
			if i > 0 {
				name += fmt.Sprintf(" (form %d)", i+1)
			}
			for _, line := range promises.JSON(result) {
				lines = append(lines, name+": "+line)
			}
		}
	}

	// Streams print the elements of their command's array, and this one thing more.
	var gone bytes.Buffer
	var fields map[string]json.RawMessage
	if err := (hostChange{gone: true}).encode(&gone); err != nil || json.Unmarshal(gone.Bytes(), &fields) != nil {
		t.Fatalf("%v: %s", err, &gone)
	}
	for name, value := range fields {
		lines = append(lines, fmt.Sprintf("bootd hosts --watch (a host is gone): .%s like %s", name, value))
	}
	promises.Hold(t, "json", lines)
}
