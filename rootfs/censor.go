package rootfs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_6/types"
	"github.com/vincent-petithory/dataurl"
)

// plainFields lists the text fields that are shown as they are, by the object
// that holds them. Any other text is hidden, that of a later spec too.
var plainFields = map[string]string{
	"ignition":                  "version",
	"ignition.config.merge":     "compression",
	"ignition.proxy":            "noProxy",
	"passwd.groups":             "name",
	"passwd.users":              "name gecos groups homeDir primaryGroup shell sshAuthorizedKeys",
	"storage.directories":       "path",
	"storage.directories.user":  "name",
	"storage.directories.group": "name",
	"storage.disks":             "device",
	"storage.disks.partitions":  "label guid typeGuid",
	"storage.files":             "path",
	"storage.files.user":        "name",
	"storage.files.group":       "name",
	"storage.files.append":      "compression",
	"storage.files.contents":    "compression",
	"storage.filesystems":       "device format label mountOptions options path uuid",
	"storage.links":             "path target",
	"storage.links.user":        "name",
	"storage.links.group":       "name",
	"storage.luks":              "name device label uuid",
	"storage.raid":              "name devices level options",
	"systemd.units":             "name",
	"systemd.units.dropins":     "name",
}

// plainArguments are the kernel arguments whose values are shown. Others, such
// as netroot, can hold a password.
var plainArguments = strings.Fields(`amd_iommu audit cgroup_no_v1 console crashkernel default_hugepagesz enforcing fips
	hugepages hugepagesz intel_iommu intel_pstate iommu ipv6.disable isolcpus loglevel mitigations modprobe.blacklist
	net.ifnames nohz nohz_full pci psi rcu_nocbs rd.driver.blacklist rd.multipath root selinux
	systemd.unified_cgroup_hierarchy transparent_hugepage`)

// censor hides the text in a config. Its sets hold the exceptions.
type censor struct {
	// files holds the sources that bootd generated.
	files map[string]bool
	// units holds the units and drop-ins that the operator wrote.
	units map[string]bool
}

func (c censor) allowFiles(config types.Config) {
	for _, file := range config.Storage.Files {
		c.files[file.Contents.Key()] = !isHostKey(file.Path)
	}
}

func (c censor) allowUnits(config types.Config) {
	for _, unit := range config.Systemd.Units {
		if unit.Contents != nil {
			c.units[*unit.Contents] = true
		}
		for _, dropin := range unit.Dropins {
			if dropin.Contents != nil {
				c.units[*dropin.Contents] = true
			}
		}
	}
}

func (c censor) config(config []byte) (json.RawMessage, error) {
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(config))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	return json.Marshal(c.value("", "", tree))
}

// value also drops the empty objects that Ignition's types write.
func (c censor) value(object, field string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			value[key] = c.value(strings.TrimPrefix(object+"."+field, "."), key, child)
			if inner, ok := child.(map[string]any); ok && len(inner) == 0 {
				delete(value, key)
			}
		}
	case []any:
		for i, element := range value {
			value[i] = c.value(object, field, element)
		}
	case string:
		return c.text(object, field, value)
	}
	return value
}

func (c censor) text(object, field, text string) string {
	if text == "" || slices.Contains(strings.Fields(plainFields[object]), field) {
		return text
	}
	switch object + "." + field {
	case "storage.files.contents.source":
		if inline, err := dataurl.DecodeString(text); err == nil && c.files[text] {
			return "data:," + string(inline.Data)
		}
		return showURL(text)
	case "storage.files.append.source", "ignition.config.merge.source", "storage.luks.clevis.tang.url",
		"ignition.proxy.httpProxy", "ignition.proxy.httpsProxy":
		return showURL(text)
	case "storage.luks.keyFile.source", "ignition.security.tls.certificateAuthorities.source":
		return hideResource(text)
	case "kernelArguments.shouldExist", "kernelArguments.shouldNotExist":
		return showArgument(text)
	case "systemd.units.contents", "systemd.units.dropins.contents":
		if c.units[text] {
			return showUnit(text)
		}
	}
	return hide(text)
}

func hide(text string) string { return fmt.Sprintf("(hidden, %d bytes)", len(text)) }

// hideResource gives the size of what a data URL holds, not of its encoding.
func hideResource(source string) string {
	if inline, err := dataurl.DecodeString(source); err == nil {
		return hide(string(inline.Data))
	}
	return hide(source)
}

// showURL keeps the scheme, host and path.
func showURL(text string) string {
	u, err := url.Parse(text)
	// A password with an unescaped / ? or # is parsed as the host and the rest.
	if err != nil || u.Host == "" || u.Scheme == "data" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return hideResource(text)
	}
	shown := u.Scheme + "://"
	if u.User != nil {
		shown += hide(u.User.String()) + "@"
	}
	shown += u.Host + u.EscapedPath()
	if u.RawQuery != "" {
		shown += "?" + hide(u.RawQuery)
	}
	if u.Fragment != "" {
		shown += "#" + hide(u.Fragment)
	}
	return shown
}

func showArgument(arg string) string {
	name, value, found := strings.Cut(arg, "=")
	if !found || slices.Contains(plainArguments, name) && !strings.ContainsAny(value, " \t\n@") {
		return arg
	}
	return name + "=" + hide(value)
}

var (
	// A value goes on after a backslash, past any comment lines (systemd.syntax).
	unitSecret = regexp.MustCompile(`(?i)((?:Environment|SetCredential\w*|StandardInput(?:Text|Data))[\s\\]*=)` +
		`((?:.*\\[ \t\r]*\n(?:[ \t]*[#;].*\n)*)*.*)`)
	unitURL = regexp.MustCompile(`[a-zA-Z][a-zA-Z0-9+.-]*://\S*[@?#]\S*[^\s"']`)
)

func showUnit(text string) string {
	text = unitSecret.ReplaceAllStringFunc(text, func(setting string) string {
		match := unitSecret.FindStringSubmatch(setting)
		return match[1] + hide(match[2])
	})
	return unitURL.ReplaceAllStringFunc(text, showURL)
}
