package matchbox

import (
	"cmp"
	"encoding/json"
	"net/url"
	"reflect"
	"slices"
	"strings"

	sparse "github.com/clarketm/json"
	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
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

// sameJSON takes configs that were validated when they were read, or nil.
func sameJSON(a, b []byte) bool {
	var x, y any
	_ = json.Unmarshal(a, &x)
	_ = json.Unmarshal(b, &y)
	return reflect.DeepEqual(x, y)
}

// encode leaves out empty sections, as Butane does, so the config is still one of its own version.
func (o outline) encode(file string) *ignitionConfig {
	data, _ := sparse.MarshalIndent(o, "", "  ") // it came from JSON
	return &ignitionConfig{file: file, json: append(data, '\n')}
}

// withoutMerge leaves out an entry of ignition.config.merge.
func (o outline) withoutMerge(index int) outline {
	merged := o.Ignition.Config.Merge
	o.Ignition.Config.Merge = slices.Concat(merged[:index], merged[index+1:])
	return o
}

// splitPointer leaves in base only what leads to the cluster, and makes the
// rest the host's own.
func (m *machine) splitPointer() {
	whole := outlineOf(m.base.json)
	p := whole.pointer()
	if p.role == "" || m.config != nil {
		return
	}
	blank := outline{Ignition: types.Ignition{Version: whole.Ignition.Version}}
	base, rest := blank, whole.withoutMerge(p.index)
	base.Ignition.Config.Merge = whole.Ignition.Config.Merge[p.index : p.index+1]
	base.Ignition.Security, rest.Ignition.Security = whole.Ignition.Security, types.Security{}
	switch own := rest.encode(m.base.file); {
	case m.base.template != nil:
		m.config = m.base // Ignition joins the pointer and its copy
	case !sameJSON(own.json, blank.encode("").json):
		m.config = own
	default:
		return
	}
	m.base = base.encode(m.base.file)
}
