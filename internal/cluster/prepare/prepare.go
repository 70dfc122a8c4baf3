// Package prepare makes a site's cluster directory with openshift-install.
package prepare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
)

var (
	buildName  = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z._-]{0,63}$`)
	errStopped = errors.New("stopped before the cluster was prepared: prepare it again")
)

// Job is one preparation of a site.
type Job struct {
	Dir string
	// Config is from [config.Config.Choose].
	Config *config.Config
	// Fetcher gets the installer and the images.
	Fetcher  assets.Fetcher
	NoImages bool
	// Seen tells which of some MACs are those of machines that bootd has heard from.
	Seen func([]boot.MAC) (map[boot.MAC]bool, error)
	// Announce takes the plan before the work starts.
	Announce func(domain string, plan Plan)
	// Say takes each step and each warning, as one line.
	Say func(format string, args ...any)
	// Reach, unless nil, is told of each stage after the first as it begins.
	Reach func(Stage)
	// Editing, unless nil, is held while the site's files change.
	Editing sync.Locker

	// singleNode is set from the plan, so that the files are of the shape that was announced.
	singleNode bool
}

// Result is the cluster that was prepared.
type Result struct {
	Domain string `json:"domain"`
	// Dir is where its files are, from the site directory.
	Dir       string `json:"dir"`
	ClusterID string `json:"cluster_id"`
	Release   string `json:"release"`
	// Build is the SCOS build that goes with the release.
	Build         string `json:"build"`
	ControlPlanes int    `json:"control_planes"`
	Workers       int    `json:"workers"`
	Plan
}

// Run makes the cluster directory, whole or not at all. After a failure only
// downloads and bootd's SSH key are left, for the next try.
func (j Job) Run(ctx context.Context) (Result, error) {
	if j.Config.Cluster == nil {
		return Result{}, errNoSection
	}
	work, err := openWorkspace(j.Dir, j.Config)
	if err != nil {
		return Result{}, err
	}
	defer work.close()
	plan, err := j.plan()
	if err != nil {
		return Result{}, err
	}
	if err := j.checkNetworks(); err != nil {
		return Result{}, err
	}
	j.singleNode = plan.Shape == site.SingleNode
	j.Announce(j.Config.Cluster.Domain(), plan)
	keys, err := j.sshKeys()
	if err != nil {
		return Result{}, err
	}
	extra, err := j.readManifests()
	if err != nil {
		return Result{}, err
	}
	tool, err := j.findInstaller(ctx)
	if err != nil {
		return Result{}, err
	}
	j.Say("Using %s, of release %s.", tool.path, tool.release)
	j.reach(StageConfigs)
	settings, err := j.installConfig(sshKeyField(keys, tool.release))
	if err != nil {
		return Result{}, err
	}
	tool.secrets = settings.secrets()
	extra = append(keyManifests(keys, settings.SSHKey), extra...)
	result := Result{
		Domain: j.Config.Cluster.Domain(), Dir: j.Config.Cluster.Dir(), Release: tool.release, Plan: plan,
		ControlPlanes: settings.ControlPlane.count(), Workers: settings.workers(),
	}
	if result.ClusterID, err = j.create(ctx, tool, work, settings, extra); err != nil {
		return Result{}, err
	}
	j.reach(StageImages)
	if result.Build, err = j.images(ctx, tool, settings.arches(tool.arch)); err != nil {
		return Result{}, err
	}
	j.reach(StagePublish)
	if err := work.write("build", []byte(result.Build+"\n")); err != nil {
		return Result{}, err
	}
	return result, j.publish(ctx, plan, work)
}

func (j Job) reach(stage Stage) {
	if j.Reach != nil {
		j.Reach(stage)
	}
}

// publish changes the site, unless the run has been stopped.
func (j Job) publish(ctx context.Context, plan Plan, work *workspace) error {
	if j.Editing != nil {
		j.Editing.Lock()
		defer j.Editing.Unlock()
	}
	if ctx.Err() != nil {
		return errStopped
	}
	// The profile goes first: with cluster/ in place, this command could not run again.
	if err := j.lend(plan); err != nil {
		return err
	}
	return work.publish()
}

// create has the installer fill the workspace, and gives the cluster's ID.
func (j Job) create(ctx context.Context, tool installer, work *workspace, settings installConfig, extra []manifest) (string, error) {
	if err := errors.Join(work.write(configName, settings.text), work.write(copyName, settings.text)); err != nil {
		return "", err
	}
	j.Say("Creating manifests.")
	if _, err := tool.run(ctx, "create", "manifests", "--dir", work.dir); err != nil {
		return "", err
	}
	if settings.Platform.BareMetal != nil {
		if err := work.removeProvisioning(); err != nil {
			return "", err
		}
	}
	if err := j.addManifests(work, extra); err != nil {
		return "", err
	}
	j.Say("Creating Ignition configs.")
	target, files := j.ignitionTarget()
	if _, err := tool.run(ctx, "create", target, "--dir", work.dir); err != nil {
		return "", err
	}
	for _, name := range files {
		if info, err := os.Stat(filepath.Join(work.dir, name)); err != nil || info.Size() == 0 {
			return "", fmt.Errorf("%s wrote no %s: use the openshift-install of an OKD release", tool.path, name)
		}
	}
	var metadata struct{ ClusterID string }
	data, err := os.ReadFile(filepath.Join(work.dir, "metadata.json"))
	if err != nil || json.Unmarshal(data, &metadata) != nil || metadata.ClusterID == "" {
		return "", fmt.Errorf("%s wrote no metadata.json with a clusterID: use the openshift-install of an OKD release", tool.path)
	}
	return metadata.ClusterID, nil
}

// images gets the installer's boot images, and gives the first architecture's build.
func (j Job) images(ctx context.Context, tool installer, arches []boot.Arch) (string, error) {
	data, err := tool.run(ctx, "coreos", "print-stream-json")
	if err != nil {
		return "", err
	}
	var stream struct {
		Architectures map[string]struct {
			Artifacts struct{ Metal struct{ Release string } }
		}
	}
	err = json.Unmarshal(data, &stream)
	build := stream.Architectures[arches[0].Linux()].Artifacts.Metal.Release
	if err != nil || !buildName.MatchString(build) {
		return "", fmt.Errorf("%s names no boot image for %s: use the openshift-install of OKD 4.19 or later", tool.path, arches[0].Linux())
	}
	if pinned := j.Config.Install.Build; pinned != "" && pinned != build {
		j.Say("warning: install.build is %s, and this release goes with %s: remove that setting", pinned, build)
	}
	if j.NoImages {
		return build, nil
	}
	for _, arch := range arches {
		if _, err := j.Fetcher.SCOS(ctx, filepath.Join(j.Dir, "assets"), data, arch); err != nil {
			return "", fmt.Errorf("the boot images (`bootd cluster prepare --no-images` leaves them for later): %w", err)
		}
	}
	return build, nil
}
