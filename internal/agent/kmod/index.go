// Package kmod is the built-in image's modprobe: the index of its kernel
// modules, which bootd writes, and the loader that the agent runs on it.
package kmod

import (
	"path"
	"strings"
)

// IndexPath is where the built-in image holds its [Index], as JSON.
const IndexPath = "/lib/modules/index.json"

// Path gives the place of a module in the built-in image. Each is compressed
// on its own, so that a machine unpacks only the few that it needs.
func Path(name string) string { return "/lib/modules/" + name + ".ko.gz" }

// Name gives the kernel's spelling of a module's name.
func Name(s string) string { return strings.ReplaceAll(s, "-", "_") }

// Index lists modules.
type Index []Module

// Module says when a module is wanted and what must be loaded with it.
type Module struct {
	Name string `json:"name"`
	// Aliases are shell patterns for the devices and services it drives.
	Aliases []string `json:"aliases,omitempty"`
	// Before and After hold the names or aliases of its dependencies.
	Before []string `json:"before,omitempty"`
	After  []string `json:"after,omitempty"`
}

// Match gives the module of that name, or else all that have that alias.
func (x Index) Match(request string) Index {
	var found Index
	name := Name(request)
	for _, module := range x {
		if module.Name == name {
			return Index{module}
		}
		if module.answersTo(request) {
			found = append(found, module)
		}
	}
	return found
}

func (m Module) answersTo(request string) bool {
	for _, alias := range m.Aliases {
		// Nearly all of the thousands of aliases differ before their first wildcard.
		if i := strings.IndexAny(alias, "*?["); i >= 0 && !strings.HasPrefix(request, alias[:i]) {
			continue
		}
		if ok, _ := path.Match(alias, request); ok {
			return true
		}
	}
	return false
}
