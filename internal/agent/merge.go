package agent

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"slices"
)

// serveMerged serves coreos-installer the config that the bootstrap has made, with
// the host's own in it, until the machine restarts.
func (a *agent) serveMerged() error {
	if err := a.resumeJob(); err != nil {
		return err
	}
	return a.serve(a.mergedConfig)
}

func (a *agent) mergedConfig() ([]byte, error) {
	own, err := a.hostConfig()
	if err != nil {
		return nil, err
	}
	merged, err := a.intoMasterConfig(own)
	if err != nil {
		return nil, refusal{err}
	}
	return merged, nil
}

// intoMasterConfig puts a config first among those that master.ign merges. The
// machine config server's is there already, and so wins as it does on any node.
func (a *agent) intoMasterConfig(own []byte) ([]byte, error) {
	data, err := os.ReadFile(a.machine.Path(masterConfig))
	if err != nil {
		return nil, err
	}
	var master map[string]any
	_ = json.Unmarshal(data, &master) // What is not JSON has none of the keys.
	ignition, _ := master["ignition"].(map[string]any)
	config, _ := ignition["config"].(map[string]any)
	merge, _ := config["merge"].([]any)
	if len(merge) == 0 {
		return nil, errors.New(masterConfig + " is no Ignition config that merges the machine config server's")
	}
	config["merge"] = slices.Insert(merge, 0, any(map[string]string{"source": "data:;base64," + base64.StdEncoding.EncodeToString(own)}))
	return json.Marshal(master)
}
