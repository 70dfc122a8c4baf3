package okd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/lab/kube"
)

const (
	// masterFile is the stand-in installer's master.ign, which the real bootkube makes.
	masterFile = "/opt/openshift/bootstrap-in-place/master.ign"
	// postRebootFile is on the disk of a node that has bootstrapped in place.
	postRebootFile = "/etc/kubernetes/bootstrap-secrets/kubeconfig"
)

// bootstrapInPlace does what the agent and bootkube do in a single node's live
// system, and gives master.ign. The API answers meanwhile, and not afterwards.
func (b *boot) bootstrapInPlace(url string) ([]byte, error) {
	var answer inventory.Bootstrap
	var refusal error
	err := b.retry(func() error {
		body, err := post(b, url+"/bootstrap", b.inventory())
		if status, _ := errors.AsType[statusError](err); status.code == http.StatusConflict {
			refusal = err
			return nil
		}
		if err != nil {
			return err
		}
		return json.Unmarshal(body, &answer)
	})
	if err := errors.Join(err, refusal); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, file := range answer.Files {
		files[file.Path] = file.Data
	}
	if b.cluster.api() != nil {
		return nil, faultf("a single node bootstraps a cluster that exists")
	}
	if _, err := post(b, url+"/progress", inventory.Progress{BootID: b.id, Text: "pulling the node image"}); err != nil {
		b.note("progress: %v", err)
	}
	serving, stop := context.WithCancel(b.ctx)
	defer stop()
	api, err := b.startAPI(serving, files)
	if err != nil {
		return nil, err
	}
	b.cluster.running.Go(api.operate)
	return files[masterFile], b.cluster.pass(b.ctx, EndBootkube)
}

// intoMaster puts the host's config first among those that master.ign merges.
func intoMaster(master, own []byte) ([]byte, error) {
	var config types.Config
	if err := json.Unmarshal(master, &config); err != nil {
		return nil, faultf("master.ign: %w", err)
	}
	config.Ignition.Config.Merge = append([]types.Resource{{Source: new(dataurl.EncodeBytes(own))}}, config.Ignition.Config.Merge...)
	return json.Marshal(config)
}

// postReboot does what the static pods and bootstrap-in-place-post-reboot.sh do. Like
// that script, it calls bootstrap complete before there is a node.
func (b *boot) postReboot(name string) (err error) {
	if err := b.startResolver(); err != nil {
		return err
	}
	api := b.cluster.api()
	if api != nil {
		err = b.serveAPI(b.ctx, api)
	} else if api, err = b.startAPI(b.ctx, b.system.files); err == nil {
		b.cluster.running.Go(api.operate) // The live system was a virtual machine's.
	}
	if err != nil {
		return err
	}
	err = b.retry(func() error {
		files, err := api.poolFiles(b.ctx, masterPool)
		if err != nil {
			return err
		}
		maps.Copy(b.system.files, files)
		return kube.Apply(b.ctx, api.admin, `{apiVersion: v1, kind: ConfigMap, metadata: {name: bootstrap, namespace: kube-system}, data: {status: complete}}`)
	})
	if err != nil {
		return err
	}
	approving, stop := context.WithCancel(b.ctx)
	defer stop()
	b.running.Go(func() {
		for sleep(approving, pace) {
			if err := api.approveAll(approving); err != nil {
				b.note("approve: %v", err)
			}
		}
	})
	return b.kubelet(name)
}

var firstServer = regexp.MustCompile(`(?m)^servers=([0-9.]+)`)

// startResolver runs the real dnsmasq if the node's config has settings for it, and
// then asks only the server that NetworkManager would put first.
func (b *boot) startResolver() error {
	server := firstServer.FindSubmatch(b.system.files["/etc/NetworkManager/conf.d/single-node.conf"])
	if server == nil {
		return nil
	}
	path := filepath.Join(b.cluster.dir, "dnsmasq.conf")
	if err := os.WriteFile(path, b.system.files["/etc/dnsmasq.d/single-node.conf"], 0o600); err != nil {
		return fault{err}
	}
	dnsmasq, err := b.host.Start("dnsmasq", "--no-daemon", "--conf-file="+path)
	if err != nil {
		return fault{err}
	}
	context.AfterFunc(b.ctx, func() { _ = dnsmasq.Kill() }) // It may have ended.
	if _, err := dnsmasq.Expect(b.ctx, "started, version"); err != nil {
		return err
	}
	b.lease.dns = []net.IP{net.ParseIP(string(server[1]))}
	return nil
}

// Resolve looks a name up as a node that has joined would.
func (m *Machine) Resolve(ctx context.Context, name string) (string, error) {
	k := m.agent.Load()
	if k == nil {
		return "", fmt.Errorf("%s has no kubelet with a certificate", m.serial)
	}
	return k.resolve(ctx, name)
}

// SucceedInPlace is Succeed for a virtual single node, which has had no API either.
// config is the one that it has bootstrapped with.
func (m *Machine) SucceedInPlace(config []byte, hostname string) error {
	s, err := (&boot{Machine: m}).ignite(config)
	if err != nil {
		return err
	}
	s.files["/etc/hostname"], s.files[postRebootFile] = []byte(hostname), s.files[adminFile]
	m.stamp, m.system = &inventory.Stamp{}, s
	m.PowerOn()
	return nil
}
