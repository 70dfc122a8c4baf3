package site

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bootd/bootd/profiles"
)

func FuzzClusterFiles(f *testing.F) {
	f.Add([]byte(`{"clusterID":"8d0e","infraID":"okd-1"}`))
	f.Add([]byte("current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\nclusters: [{name: k, cluster: {server: s}}]\nusers: [{name: u, user: {client-certificate-data: QQ==}}]\n"))
	f.Add([]byte("clusters:\r\n- cluster: {server: s}\r\n"))
	f.Add([]byte(`{"storage":{"files":[{"path":"/a.crt","contents":{"source":"data:;base64,H4sI","compression":"gzip"}}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if v, err := parseMetadata(metadataPath, data); err == nil && (v.clusterID == "") != (len(v.warnings) > 0) {
			t.Errorf("got %+v", v)
		}
		// last-good/ keeps what was read, and it must be good after a restart too.
		if v, err := parseKubeconfig(data); err == nil {
			if _, err := parseKubeconfig(v.data); err != nil {
				t.Errorf("%q does not read back: %v", v.data, err)
			}
		}
		if !firstExpiry(profiles.Outline(data).Storage.Files).IsZero() && !json.Valid(data) {
			t.Error("found a certificate in what is no config")
		}
	})
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(wipes("98-var", "worker", "/dev/vdb") + "---\n" + writesMOTD("50-motd")))
	f.Add([]byte(`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"machineconfiguration.openshift.io/v1","kind":"MachineConfig"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		configs, err := parseManifest(varManifest, data)
		if err != nil && !strings.HasPrefix(err.Error(), varManifest) {
			t.Errorf("%v names no file", err)
		}
		for _, config := range configs {
			if config.storage == "" {
				continue
			}
			if _, _, err := profiles.ParseIgnition(varManifest, config.fragment.JSON); err != nil {
				t.Errorf("gave a config that is not valid: %v", err)
			}
		}
	})
}
