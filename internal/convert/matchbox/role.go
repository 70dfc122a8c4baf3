package matchbox

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
)

// takeRole knows a config that openshift-install wrote, or that merges one.
func (im *importer) takeRole(m *machine) {
	if m.config == nil {
		return
	}
	o := outlineOf(m.config.json)
	m.role = o.role()
	if m.role != "" {
		m.base, m.config = m.config, nil
		return
	}
	for i, merged := range o.Ignition.Config.Merge {
		file, ok := assetAt(sourceURL(merged))
		if !ok {
			continue
		}
		base, fault := im.readIgnition(file)
		if fault != nil {
			continue // listDeadURLs tells of it
		}
		m.role = outlineOf(base.json).role()
		if m.role != "" {
			m.base, m.config = base, o.withoutMerge(i).encode(m.config.file)
			return
		}
	}
}

var (
	okdWord     = regexp.MustCompile(`(?i)(^|[^a-z])(okd|ocp|openshift|rhcos|scos)([^a-z]|$)`)
	flatcarWord = regexp.MustCompile(`(?i)flatcar|coreos_production`)
	roleWord    = regexp.MustCompile(`(?:^|[^a-z])(bootstrap|master|control-plane|worker)s?(?:[^a-z]|$)`)
)

// guessRole goes by names. Other Kubernetes systems have workers too, so a name
// counts only if it is the role's alone, or something else speaks of OKD.
func (im *importer) guessRole(m *machine, address *url.URL) {
	about := strings.Join([]string{m.boots.Boot.Kernel, m.runs.file, m.runs.Name, m.runs.IgnitionID, m.args.last("coreos.live.rootfs_url", "coreos.inst.image_url")}, " ")
	var o outline
	if m.config != nil {
		o = outlineOf(m.config.json)
	}
	if flatcarWord.MatchString(about) || o.hasUnit("kubelet.service") && !okdWord.MatchString(about) {
		return
	}
	given, _ := m.final.variables()["role"].(string)
	hints := []string{stem(m.runs.IgnitionID), stem(address.Path), address.Query().Get("role"), given, stem(m.runs.file), m.runs.Name, stem(m.final.file)}
	const mayStandAlone = 5
	for i, hint := range hints {
		hint = strings.ReplaceAll(strings.ToLower(hint), "_", "-")
		word := roleWord.FindStringSubmatch(hint)
		if word == nil || !okdWord.MatchString(about) && (word[1] != hint || i >= mayStandAlone) {
			continue
		}
		m.role, _ = boot.ParseRole(word[1])
		if m.config != nil && m.config.namedFor(m.role) {
			m.base, m.config = m.config, nil
			return
		}
		im.addLeftover(leftover(m.runs.file, fmt.Sprintf("has no config from openshift-install, so the role %s is taken from a name", m.role),
			"check the role, and put the cluster's own file in "+site.RoleFile(m.role)), m.mac)
		return
	}
}

func stem(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".")
	return name
}

// namedFor reports whether a file has the name that openshift-install gives it.
func (c *ignitionConfig) namedFor(role boot.Role) bool {
	return isIgnition(c.file) && stem(c.file) == stem(site.RoleFile(role))
}
