package prepare

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/bootd/bootd/internal/site"
)

// Stage is a part of a run.
type Stage int

// The stages, in order.
const (
	StageInstaller Stage = iota
	StageConfigs
	StageImages
	StagePublish
)

var (
	errNoSection   = errors.New("bootd.yaml has no cluster section: add one, such as `cluster: {name: okd, base_domain: example.com, release: 4.19.0-okd-scos.19}`")
	errNoInstaller = errors.New("there is no working openshift-install on PATH: set cluster.release in bootd.yaml to have bootd fetch it, or cluster.installer to its path")
)

// Preview gives the plan, if there is one, and all that [Job.Run] would refuse for and
// that can be told without running the installer. It changes nothing.
func (j Job) Preview() (plan *Plan, faults []error) {
	if j.Config.Cluster == nil {
		return nil, []error{errNoSection}
	}
	work := workspace{cluster: filepath.Join(j.Dir, j.Config.Cluster.Dir()), settings: j.Config}
	if _, err := work.filesToKeep(); err != nil {
		return nil, []error{err}
	}
	note := func(err error) {
		if err != nil {
			faults = append(faults, err)
		}
	}
	planned, err := j.plan()
	note(err)
	if err == nil {
		plan = &planned
	}
	j.singleNode = planned.Shape == site.SingleNode
	note(j.checkNetworks())
	_, err = j.readManifests()
	note(err)
	_, err = j.installConfig("")
	note(err)
	note(j.checkInstaller())
	return plan, faults
}

// checkInstaller says why findInstaller would have none to try.
func (j Job) checkInstaller() error {
	cluster := j.Config.Cluster
	if cluster.Installer != "" {
		if _, err := exec.LookPath(cluster.Installer); err != nil {
			return badInstallerSetting(err)
		}
		return nil
	}
	if _, err := exec.LookPath(installerName); err != nil && cluster.Release == "" {
		return errNoInstaller
	}
	return nil
}

func badInstallerSetting(err error) error {
	return fmt.Errorf("cluster.installer: %w: correct that setting, or remove it to have bootd fetch the release's", err)
}
