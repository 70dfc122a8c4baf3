package matchbox

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/bootd/bootd/boot"
)

// machine is what Matchbox does for one MAC.
type machine struct {
	mac boot.MAC
	// first is the group that it boots by, and final the one whose config its
	// system ends up with. Each is chosen by its labels.
	first, final        *group
	labels, finalLabels labels
	// boots is the profile of first, and runs that of final.
	boots, runs *profile
	args        kernelArgs

	// role is empty for another system than OKD.
	role boot.Role
	// base is what belongs in cluster/, and config is the host's own. Either may be nil.
	base, config *ignitionConfig
	// fault says why it cannot be imported.
	fault *Leftover
}

// analyze finds a machine's profiles, config and role.
func (im *importer) analyze(m *machine) (fault *Leftover) {
	if m.boots, fault = im.profileFor(m.first); fault != nil {
		return fault
	}
	m.args = splitArgs(m.boots.Boot.Args)
	installed := m.args.last("coreos.inst.ignition_url")
	live := m.args.last("ignition.config.url", "flatcar.config.url", "coreos.config.url")
	address := parseURL(cmp.Or(installed, live))
	twoStage := m.final != nil && (m.final.namesMAC() || im.asksForSecondStage(m))
	if !twoStage {
		// The URL's own labels choose the config, and may choose another group.
		m.finalLabels = m.labels
		if address.Path == "/ignition" {
			m.finalLabels = labelsIn(address.Query(), m.labels)
		}
		m.final = cmp.Or(im.match(m.finalLabels), m.first)
	}
	if m.runs, fault = im.profileFor(m.final); fault != nil {
		return fault
	}
	im.listOtherConfigs(m, m.boots)
	im.listOtherConfigs(m, m.runs)

	// A config for a live system may be an installer, which must never get onto a disk.
	inRAM := live != "" && installed == "" && !twoStage
	if file, ok := assetAt(address); ok && !twoStage {
		m.config, fault = im.readIgnition(file)
	} else {
		m.config, fault = im.serve(m.final, m.runs, m.finalLabels, m.mac)
	}
	im.takeRole(m)
	if m.role == "" && !inRAM {
		im.guessRole(m, address)
	}
	if m.role == "" && fault != nil && fault.Reason == containerLinux {
		im.addLeftover(fault, m.mac)
		return nil
	}
	if m.role != "" && live != "" && m.boots.IgnitionID != "" && (twoStage || installed != "") && m.boots.IgnitionID != m.runs.IgnitionID {
		im.addLeftover(leftover(path.Join("ignition", m.boots.IgnitionID), "is the config of the installer, and bootd brings its own",
			"if it does more than install, put that in the host's .bu file"), m.mac)
	}
	return fault
}

// asksForSecondStage tells whether a group for any installed machine is this one's.
func (im *importer) asksForSecondStage(m *machine) bool {
	first, fault := im.serve(m.first, m.boots, m.labels, m.mac)
	return fault == nil && first != nil && strings.Contains(first.text(), "os=installed")
}

// ownGroup is the one to show for the machine.
func (m *machine) ownGroup() *group {
	if m.final != nil && m.final.namesMAC() {
		return m.final
	}
	return m.first
}

func (im *importer) listOtherConfigs(m *machine, p *profile) {
	for dir, id := range map[string]string{"cloud": p.CloudID, "generic": p.GenericID} {
		if id != "" {
			im.addLeftover(leftover(path.Join(dir, id), "is a "+dir+" config, and bootd serves none",
				"fill in its variables and serve it from another server, or from assets/ if it holds no secret"), m.mac)
		}
	}
}

// parseURL gives an empty URL for text that is none.
func parseURL(text string) *url.URL {
	// An iPXE setting may stand for the server.
	u, err := url.Parse(settingAsServer.ReplaceAllString(text, "${1}server"))
	if err != nil {
		return &url.URL{}
	}
	return u
}

var (
	settingAsServer = regexp.MustCompile(`^(\w+://)[^/]*\$\{[^}]*\}[^/]*`)
	// setting is an iPXE setting such as ${net0/mac:hexhyp}.
	setting = regexp.MustCompile(`^\$\{(?:\w+/)?([\w-]+)(?::\w+)?\}$`)
)

// labelsIn fills in iPXE's settings from what is known, and drops the others.
func labelsIn(query url.Values, known labels) labels {
	request := labels{}
	for key := range query {
		value := query.Get(key)
		if name := setting.FindStringSubmatch(value); name != nil {
			value = known[strings.TrimPrefix(name[1], "build")]
		}
		if mac, err := boot.ParseMAC(value); err == nil && key == "mac" {
			value = mac.String()
		}
		if value != "" {
			request[key] = value
		}
	}
	return request
}

// assetAt gives the file that Matchbox would serve at a URL.
func assetAt(u *url.URL) (file string, ok bool) {
	file = strings.TrimPrefix(path.Clean("/"+u.Path), "/")
	return file, strings.HasPrefix(file, "assets/")
}
