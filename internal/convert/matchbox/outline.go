package matchbox

import (
	"cmp"
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/profiles"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// outline tells what an Ignition config is for. What is not Ignition has an empty one.
type outline types.Config

func outlineOf(config []byte) outline { return outline(profiles.Outline(config)) }

func (o outline) hasUnit(name string) bool {
	return slices.ContainsFunc(o.Systemd.Units, func(u types.Unit) bool { return u.Name == name })
}

// inlineText gives a file's contents, or "" if its config does not hold them or they are large.
func inlineText(file types.File) string {
	data, _ := profiles.Inline(file.Contents, yamlfile.MaxSize)
	return string(data)
}

// text gives a config with its files unpacked, so that their URLs can be read.
func (c *ignitionConfig) text() string {
	parts := []string{string(c.json)}
	for _, file := range outlineOf(c.json).Storage.Files {
		parts = append(parts, inlineText(file))
	}
	return strings.Join(parts, "\n")
}

// pointer is the entry by which a node merges its config from the cluster's
// machine config server. It is zero in a config with none.
type pointer struct {
	role boot.Role
	// cluster is that server's name.
	cluster string
	index   int
}

func (o outline) pointer() pointer {
	for i, merged := range o.Ignition.Config.Merge {
		u := sourceURL(merged)
		if role, err := boot.ParseRole(strings.TrimPrefix(u.Path, "/config/")); err == nil && role.Installs() {
			return pointer{role, u.Hostname(), i}
		}
	}
	return pointer{}
}

func sourceURL(r types.Resource) *url.URL { return parseURL(*cmp.Or(r.Source, new(""))) }

func (o outline) role() boot.Role {
	for _, file := range o.Storage.Files {
		if strings.HasPrefix(file.Path, "/opt/openshift/") && o.hasUnit("bootkube.service") {
			return boot.RoleBootstrap
		}
	}
	return o.pointer().role
}

// sameInstall reports whether two configs for a role are from one run of
// openshift-install, which makes a new CA each time.
func sameInstall(a, b []byte) bool {
	x, y := outlineOf(a), outlineOf(b)
	return sameJSON(a, b) || x.pointer().role != "" && x.pointer().cluster == y.pointer().cluster &&
		slices.EqualFunc(x.Ignition.Security.TLS.CertificateAuthorities, y.Ignition.Security.TLS.CertificateAuthorities,
			func(a, b types.Resource) bool { return a.Key() == b.Key() })
}

// object is a JSON object. Ignition's own types would change a config's version.
type object = map[string]any

func decodeObject(data []byte) (o object) {
	_ = json.Unmarshal(data, &o) // configs were validated when they were read
	return o
}

func encodeObject(o object) []byte {
	data, _ := json.MarshalIndent(o, "", "  ") // it came from JSON
	return append(data, '\n')
}

func sameJSON(a, b []byte) bool { return reflect.DeepEqual(decodeObject(a), decodeObject(b)) }

// takeMerge removes an entry of ignition.config.merge, and gives it.
func takeMerge(config object, index int) (entry any) {
	head, _ := config["ignition"].(object)
	section, _ := head["config"].(object)
	if merged, _ := section["merge"].([]any); index < len(merged) {
		entry = merged[index]
		section["merge"] = slices.Delete(merged, index, index+1)
	}
	return entry
}

// prune removes empty objects and lists, and reports whether nothing is left.
func prune(value any) (empty bool) {
	switch v := value.(type) {
	case object:
		for key, child := range v {
			if prune(child) {
				delete(v, key)
			}
		}
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return value == nil
}

// splitPointer leaves in base only what leads to the cluster, and makes the
// rest the host's own.
func (m *machine) splitPointer() {
	whole, rest := m.base, decodeObject(m.base.json)
	p := outlineOf(whole.json).pointer()
	if p.role == "" || m.config != nil {
		return
	}
	head, _ := rest["ignition"].(object)
	base := object{"ignition": object{"version": head["version"], "security": head["security"], "config": object{"merge": []any{takeMerge(rest, p.index)}}}}
	delete(head, "security")
	prune(base)
	prune(rest)
	switch {
	case whole.template != nil:
		m.config = whole // Ignition joins the pointer and its copy
	case len(rest) > 1 || len(head) > 1:
		m.config = &ignitionConfig{file: whole.file, json: encodeObject(rest)}
	default:
		return
	}
	m.base = &ignitionConfig{file: whole.file, json: encodeObject(base)}
}
