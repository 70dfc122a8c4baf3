package ops

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/bootd/bootd/internal/cluster/prepare"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/assets"
)

// starting is the news of a stage that has said nothing yet.
const starting = "Starting."

// prepareRun is a [prepare.Job] in a goroutine of its own, as a step may not take long.
type prepareRun struct {
	// id is the operation's.
	id     string
	cancel context.CancelFunc
	ended  chan struct{}

	mu sync.Mutex
	// stage is beyond the last once the job has succeeded.
	stage prepare.Stage
	// said has the job's lines by stage, and doing its latest news.
	said  map[prepare.Stage][]string
	doing string
	err   error
}

// startPrepare runs a job until it ends or ctx does. [Runner.Run] waits for it.
func (r *Runner) startPrepare(ctx context.Context, id string, job prepare.Job) *prepareRun {
	ctx, cancel := context.WithCancel(ctx)
	run := &prepareRun{id: id, cancel: cancel, ended: make(chan struct{}), said: map[prepare.Stage][]string{}, doing: starting}
	job.Say, job.Reach, job.Fetcher.Progress = run.say, run.reach, run.download
	r.preparing.Store(run)
	r.running.Go(func() {
		defer close(run.ended)
		defer cancel()
		result, err := job.Run(ctx)
		if err != nil {
			run.fail(err)
			return
		}
		if err := site.WriteGitignore(job.Dir); err != nil {
			run.say("warning: %v", err)
		}
		r.opts.Files().Refresh()
		run.say("Prepared %s: release %s, SCOS build %s. Start the hosts within 12 hours: bootstrap's certificates last 24.", result.Domain, result.Release, result.Build)
		run.reach(prepare.StagePublish + 1)
	})
	return run
}

// stop returns once the job has ended, and has removed its workspace.
func (run *prepareRun) stop() {
	run.cancel()
	<-run.ended
}

// past gives what the job has said in a stage, or else why it is not past that stage.
func (run *prepareRun) past(stage prepare.Stage) (string, error) {
	run.mu.Lock()
	defer run.mu.Unlock()
	switch {
	case run.stage > stage:
		return sentences(run.said[stage]), nil
	case run.err != nil:
		return "", fleet.Refuse("%v", run.err)
	}
	return "", waitf("%s", run.doing)
}

func (run *prepareRun) say(format string, args ...any) {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.doing = fmt.Sprintf(format, args...)
	run.said[run.stage] = append(run.said[run.stage], run.doing)
}

func (run *prepareRun) reach(stage prepare.Stage) {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.stage, run.doing = stage, starting
}

func (run *prepareRun) fail(err error) {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.err = err
}

func (run *prepareRun) download(p assets.Progress) {
	run.mu.Lock()
	defer run.mu.Unlock()
	switch {
	case p.Note != "":
		run.doing = p.Name + ": " + p.Note
	case p.Total > 0:
		run.doing = fmt.Sprintf("%s: %d%% of %.1f MB", p.Name, 100*p.Done/p.Total, float64(p.Total)/1e6)
	default:
		run.doing = fmt.Sprintf("%s: %.1f MB", p.Name, float64(p.Done)/1e6)
	}
}

// sentences joins lines, of which a warning has no full stop of its own.
func sentences(lines []string) string {
	var all []string
	for _, line := range lines {
		all = append(all, strings.TrimSuffix(line, ".")+".")
	}
	return strings.Join(all, " ")
}
