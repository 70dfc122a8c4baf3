package prepare

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// installConfig is the part of install-config.yaml that bootd writes or reads.
type installConfig struct {
	APIVersion   string `yaml:"apiVersion"`
	BaseDomain   string `yaml:"baseDomain"`
	Metadata     struct{ Name string }
	ControlPlane pool `yaml:"controlPlane"`
	Compute      []pool
	Networking   struct {
		MachineNetwork []network `yaml:"machineNetwork"`
	}
	Platform    platform
	Proxy       proxy             `yaml:",omitempty"`
	Mirrors     []mirror          `yaml:"imageDigestSources,omitempty"`
	TrustBundle string            `yaml:"additionalTrustBundle,omitempty"`
	InPlace     *bootstrapInPlace `yaml:"bootstrapInPlace,omitempty"`
	PullSecret  string            `yaml:"pullSecret"`
	SSHKey      string            `yaml:"sshKey"`

	// text is the whole file.
	text []byte
}

type pool struct {
	Name         string
	Replicas     *int
	Architecture string `yaml:",omitempty"`
}

type network struct{ CIDR string }

type proxy struct {
	HTTP    string `yaml:"httpProxy,omitempty"`
	HTTPS   string `yaml:"httpsProxy,omitempty"`
	NoProxy string `yaml:"noProxy,omitempty"`
}

type mirror struct {
	Source  string
	Mirrors []string
}

// count applies the installer's default.
func (p pool) count() int { return *cmp.Or(p.Replicas, new(3)) }

func (c installConfig) workers() int {
	i := slices.IndexFunc(c.Compute, func(p pool) bool { return p.Name == "worker" || p.Name == "" })
	if i < 0 {
		return pool{}.count()
	}
	return c.Compute[i].count()
}

// arches lists the pools' architectures, the control plane's first.
func (c installConfig) arches(release boot.Arch) (arches []boot.Arch) {
	for _, p := range append([]pool{c.ControlPlane}, c.Compute...) {
		arch, err := boot.ParseArch(p.Architecture)
		if err != nil {
			arch = release
		}
		if !slices.Contains(arches, arch) {
			arches = append(arches, arch)
		}
	}
	return arches
}

// installConfig gives the operator's file, or else one made from the site.
func (j Job) installConfig(sshKey string) (installConfig, error) {
	name, text, err := j.operatorsConfig()
	if err != nil {
		return installConfig{}, err
	}
	if name == "" {
		return j.generate(sshKey)
	}
	c, err := parseInstallConfig(text)
	if err != nil {
		return c, fmt.Errorf("%s: %w", name, err)
	}
	want := j.Config.Cluster
	if domain := c.Metadata.Name + "." + strings.TrimSuffix(c.BaseDomain, "."); domain != want.Domain() {
		return c, fmt.Errorf("%s is for %s, and bootd.yaml for %s: give both the same name and base domain", name, yamlfile.Show(domain), want.Domain())
	}
	if n := c.ControlPlane.count(); n != want.ControlPlanes {
		return c, fmt.Errorf("%s has %d control-plane replicas, and %s in bootd.yaml is %d: make them agree", name, n, want.Setting("control_planes"), want.ControlPlanes)
	}
	if err := c.Platform.check(name, want); err != nil {
		return c, err
	}
	if j.singleNode {
		if err := c.checkSingleNode(name); err != nil {
			return c, err
		}
	}
	j.Say("Taking %s as it is.", name)
	if want.Offline() || want.PullSecret != "" || want.TrustBundle != "" {
		j.Say("warning: the pull secret, proxy, mirrors and trust bundle in bootd.yaml are not added to %s", name)
	}
	return c, nil
}

func parseInstallConfig(text []byte) (installConfig, error) {
	c := installConfig{text: []byte(yamlfile.PlainSpaces(yamlfile.Decode(text)))}
	if len(bytes.TrimSpace(c.text)) == 0 {
		return c, errors.New("it is empty: fill it in, or remove it to have bootd write one")
	}
	if err := yaml.Unmarshal(c.text, &c); err != nil {
		if line, message := yamlfile.PasteFault(string(c.text)); line > 0 {
			return c, fmt.Errorf("line %d: %s", line, message)
		}
		// The library quotes values, which may be secret, between backticks.
		fault := backticked.ReplaceAllString(strings.Join(strings.Fields(err.Error()), " "), "")
		return c, errors.New(fault + ": correct it, or remove it to have bootd write one")
	}
	return c, nil
}

// operatorsConfig gives no name if the operator wrote none.
func (j Job) operatorsConfig() (name string, text []byte, err error) {
	// The one beside the cluster's directory outlasts a reset.
	k, beside := j.Config.Cluster, configName
	if k.Listed() {
		beside = k.Dir() + "." + configName
	}
	for _, candidate := range []string{beside, k.Dir() + "/" + configName} {
		path := filepath.Join(j.Dir, candidate)
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		data, err := yamlfile.ReadFile(path, maxFile)
		if err != nil {
			return "", nil, fmt.Errorf("%s: %w", candidate, err)
		}
		if name != "" && !bytes.Equal(data, text) {
			return "", nil, fmt.Errorf("%s and %s differ: remove one", name, candidate)
		}
		name, text = cmp.Or(name, candidate), data
	}
	return name, text, nil
}
