package ops

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/cluster/prepare"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site/config"
)

// preparing takes the place of a cluster's key, as a site has one workspace for all of its clusters.
const preparing = "prepare"

// preparation makes a cluster's files, as `bootd cluster prepare` does.
type preparation struct {
	Name string `json:"name,omitempty"`
	// Dir is where the files go.
	Dir      string `json:"dir"`
	NoImages bool   `json:"no_images,omitempty"`
}

// Preparation is what preparing a cluster would do.
type Preparation struct {
	Proposal Proposal `json:"proposal"`
	// Faults has each thing that is missing or wrong. The proposal's refusal has them on one line.
	Faults []string `json:"faults,omitempty"`
	// Plan is nil while the hosts' roles make no cluster.
	Plan *prepare.Plan `json:"plan,omitempty"`
}

// ProposePrepare tells what [Runner.Prepare] would do.
func (r *Runner) ProposePrepare(name string, noImages bool) (Preparation, error) {
	_, shown, err := r.planPrepare(name, noImages)
	return shown, err
}

// Prepare returns once the operation is stored. The name may be "" while the site has one cluster.
func (r *Runner) Prepare(ctx context.Context, name string, noImages bool) (Progress, error) {
	op, shown, err := r.planPrepare(name, noImages)
	if err != nil {
		return Progress{}, err
	}
	if shown.Proposal.Refusal != "" {
		return Progress{}, fleet.Refuse("%s", shown.Proposal.Refusal)
	}
	return r.enqueue(ctx, op)
}

func (r *Runner) planPrepare(name string, noImages bool) (Operation, Preparation, error) {
	view, err := r.opts.Files().Refresh().Choose(name)
	if err != nil {
		return Operation{}, Preparation{}, InvalidError{err}
	}
	work := preparation{Name: view.Config.ClusterName(), Dir: view.Dir(), NoImages: noImages}
	op := Operation{Prepare: &work}
	job, err := r.prepareJob(work)
	if err != nil {
		return op, Preparation{Proposal: r.propose(op, err), Faults: []string{err.Error()}}, nil
	}
	var warnings []string
	job.Say = func(format string, args ...any) {
		warning, is := strings.CutPrefix(fmt.Sprintf(format, args...), "warning: ")
		if is {
			warnings = append(warnings, warning)
		}
	}
	plan, faults := job.Preview()
	shown := Preparation{Proposal: r.propose(op, nil, warnings...), Plan: plan}
	if shown.Proposal.Refusal != "" {
		shown.Faults = append(shown.Faults, shown.Proposal.Refusal)
	}
	for _, fault := range faults {
		shown.Faults = append(shown.Faults, fault.Error())
	}
	shown.Proposal.Refusal = clauses(shown.Faults)
	return op, shown, nil
}

// prepareJob reads bootd.yaml as the command does, so that both make the same files.
func (r *Runner) prepareJob(work preparation) (prepare.Job, error) {
	settings, err := config.Load(r.opts.Dir)
	if err == nil {
		settings, err = settings.Choose(work.Name)
	}
	if err != nil {
		return prepare.Job{}, err
	}
	if settings.Cluster.Dir() != work.Dir {
		return prepare.Job{}, fmt.Errorf("bootd.yaml now puts this cluster in %s/, and not in %s/: restart bootd", settings.Cluster.Dir(), work.Dir)
	}
	return prepare.Job{Dir: r.opts.Dir, Config: settings, NoImages: work.NoImages, Seen: r.seen, Announce: func(string, prepare.Plan) {}, Editing: &r.editing}, nil
}

// seen tells which of some MACs are those of machines that bootd has heard from.
func (r *Runner) seen(macs []boot.MAC) (map[boot.MAC]bool, error) {
	seen := map[boot.MAC]bool{}
	for _, mac := range macs {
		v, err := r.opts.Fleet.Diagnosed(mac)
		seen[mac] = err == nil && (v.Host.Inventory != nil || v.Host.Installed != nil || v.Timeline.Heard())
	}
	return seen, nil
}

func (work preparation) subject() Subject {
	title := strings.TrimSpace("the preparation of the cluster " + work.Name)
	return Subject{Kind: "prepare", Title: title, Dir: work.Dir, wholeCluster: preparing}
}

// steps follow one run of the job. They count as harmful, since the files set off the
// installs that wait for them.
func (work preparation) steps(r *Runner, op Operation) []step {
	follow := func(stage prepare.Stage, name string) step {
		return step{name: name, harmful: true, do: func(ctx context.Context) (string, error) { return work.await(ctx, r, op, stage) }}
	}
	images := "fetch the boot images"
	if work.NoImages {
		images = "find out which boot images go with the release"
	}
	return []step{
		follow(prepare.StageInstaller, "find or fetch openshift-install"),
		follow(prepare.StageConfigs, "create the manifests and the Ignition files"),
		follow(prepare.StageImages, images),
		follow(prepare.StagePublish, "put the files in "+work.Dir+"/"),
	}
}

// await succeeds once the run is past a stage. After a crash it starts a new run, which
// keeps only the downloads of the last, unless that one has put the files in place.
func (work preparation) await(ctx context.Context, r *Runner, op Operation, stage prepare.Stage) (string, error) {
	run := r.preparing.Load()
	if run == nil || run.id != op.ID {
		if work.isPrepared(r) {
			return work.Dir + "/ has its files already", nil
		}
		job, err := r.prepareJob(work)
		if err != nil {
			return "", fleet.Refuse("%v", err)
		}
		run = r.startPrepare(ctx, op.ID, job)
	}
	note, err := run.past(stage)
	// A run that a stopping bootd has cut short has not failed.
	return note, cmp.Or(ctx.Err(), err)
}

func (work preparation) isPrepared(r *Runner) bool {
	view := r.opts.Files().Refresh().InDir(work.Dir)
	return view != nil && view.Cluster.ID != ""
}

func (work preparation) cleanup(r *Runner, op Operation) step {
	return step{name: "remove the unfinished files", do: func(context.Context) (string, error) {
		run := r.preparing.Load()
		if run != nil && run.id == op.ID {
			run.stop()
		}
		if work.isPrepared(r) {
			return "", skipf("%s/ has all of its files by now, and they stay", work.Dir)
		}
		return "", nil
	}}
}
