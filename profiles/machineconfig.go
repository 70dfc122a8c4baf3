package profiles

import (
	"encoding/json"
	"regexp"

	"sigs.k8s.io/yaml"
)

const openshiftHeader = "start the file with variant: openshift and version: 4.19.0"

var variantKey = regexp.MustCompile(`(?m)^\s*"?variant"?\s*:`)

// MachineConfig is like [Butane.Translate], and gives a MachineConfig as YAML.
// Only Butane's openshift variant makes one.
func (b *Butane) MachineConfig() ([]byte, []Fault, error) {
	if b.variant != "openshift" {
		fault := &Fault{File: b.file, Line: 1, Message: "only Butane's openshift variant makes a MachineConfig: " + openshiftHeader +
			", and give it metadata.name and the label machineconfiguration.openshift.io/role; or move it beside a profile or a group"}
		at := variantKey.FindIndex(b.text)
		if at != nil {
			fault.Line = lineAt(b.text, at[1])
		}
		return nil, nil, fault
	}
	manifest, err := b.run(false, openshiftHeader)
	if err != nil {
		return nil, nil, err
	}
	var object struct {
		Spec struct{ Config json.RawMessage }
	}
	if err := yaml.Unmarshal(manifest, &object); err != nil {
		return nil, nil, b.yamlFault(err.Error())
	}
	return manifest, specWarning(b.file, object.Spec.Config, versionLine(b.text), "use version 4.19.0, or your cluster's"), nil
}
