package ops

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// CheckoutPlan is what a checkout would change on the running site.
type CheckoutPlan struct {
	// Installs are the hosts that would start to install, or do so in another way than now.
	Installs []Plan       `json:"-"`
	Hosts    []HostChange `json:"hosts"`
	// Settings are the keys of bootd.yaml that differ. Their values may be secrets.
	Settings   []string `json:"settings"`
	RestartDue []string `json:"restart_due"`
	// Problems are all that the site's files would then have.
	Problems []site.Problem `json:"problems"`
	// Kept are the files that .gitignore keeps out of the checkout, among those that it decides.
	Kept []string `json:"kept"`
}

// HostChange is how a host would differ.
type HostChange struct {
	MAC      boot.MAC `json:"mac"`
	Hostname string   `json:"hostname"`
	// Profile is added, removed, changed or same.
	Profile string `json:"profile"`
	// Was and State are "" for a machine that is no host.
	Was   boot.State `json:"was"`
	State boot.State `json:"state"`
	// Reasons and Drift have only what is new.
	Reasons []condition.Condition `json:"reasons,omitempty"`
	Drift   []string              `json:"drift,omitempty"`
	Keys    []KeyChange           `json:"keys,omitempty"`
	// Config is true if the install would differ, and no common key says why.
	Config bool `json:"config,omitempty"`
}

// KeyChange is a common key of a profile whose value in force would change.
type KeyChange struct {
	Key  string `json:"key"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Settle gives the settings that would be in force after an edit of bootd.yaml, and
// the keys that would wait for a restart.
type Settle func(edited *config.Config) (inForce *config.Config, restartDue []string, err error)

// PlanCheckout compares a checkout with the running site. Butane reads only from a
// disk, so the files are laid out in state/ for as long as that takes.
func (r *Runner) PlanCheckout(c site.Checkout, settle Settle) (CheckoutPlan, error) {
	if err := c.Check(); err != nil {
		return CheckoutPlan{}, InvalidError{err}
	}
	r.editing.Lock()
	defer r.editing.Unlock()
	stage, err := filepath.Abs(filepath.Join(r.opts.Dir, "state", ".checkout"))
	if err := errors.Join(err, os.RemoveAll(stage)); err != nil {
		return CheckoutPlan{}, err
	}
	defer os.RemoveAll(stage)
	kept, err := c.Stage(r.opts.Dir, stage)
	if err != nil {
		return CheckoutPlan{}, fmt.Errorf("cannot lay the checkout out: %w", err)
	}
	plan := CheckoutPlan{Hosts: []HostChange{}, Settings: []string{}, RestartDue: []string{}, Problems: []site.Problem{}, Kept: append([]string{}, kept...)}
	running := r.opts.Files().Refresh()
	cfg, err := r.planSettings(&plan, running.Config, stage, settle)
	if err != nil {
		cfg = running.Config
		plan.Problems = append(plan.Problems, site.RefusedSettings(err))
	}
	next := r.opts.Files().PreviewStaged(stage, cfg)
	plan.Problems = append(plan.Problems, next.Problems...)
	plan.compare(r.opts.Fleet.Forecasts(running), r.opts.Fleet.Forecasts(next))
	return plan, nil
}

func (r *Runner) planSettings(plan *CheckoutPlan, running *config.Config, stage string, settle Settle) (*config.Config, error) {
	data, err := yamlfile.ReadFile(filepath.Join(stage, config.FileName), yamlfile.MaxSize)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	// Its paths are those of the running site.
	edited, err := config.Parse(r.opts.Dir, data)
	if err != nil {
		return nil, err
	}
	if edited.Empty() && !running.Empty() {
		return nil, errors.New("is missing or empty: put the settings back")
	}
	cfg, restartDue, err := settle(edited)
	if err == nil {
		plan.Settings, plan.RestartDue = append(plan.Settings, running.Differences(edited)...), append(plan.RestartDue, restartDue...)
	}
	return cfg, err
}

func (p *CheckoutPlan) compare(before, after map[boot.MAC]fleet.Forecast) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, id := range slices.SortedFunc(maps.Keys(all), boot.MAC.Compare) {
		was, next := before[id], after[id]
		samePlan := was.View.State == next.View.State && was.Endangered == next.Endangered && was.Plan.ID() == next.Plan.ID()
		if (next.View.State == boot.StatePending || next.Endangered) && !samePlan {
			p.Installs = append(p.Installs, Plan{Plan: next.Plan, Host: next.View, Confirm: next.Endangered})
		}
		c := changeOf(was.View, next.View)
		c.MAC = all[id].View.MAC()
		if c.Profile != "same" || c.Was != c.State || len(c.Reasons)+len(c.Drift) > 0 {
			p.Hosts = append(p.Hosts, c)
		}
	}
}

func changeOf(was, next fleet.View) HostChange {
	c := HostChange{
		Hostname: cmp.Or(was.Hostname, next.Hostname), Profile: "same", Was: was.State, State: next.State,
		Reasons: without(next.Reasons, was.Reasons), Drift: without(next.Drift, was.Drift),
	}
	c.Reasons = slices.DeleteFunc(c.Reasons, func(reason condition.Condition) bool { return reason.Code == condition.Drift })
	old, now := keysOf(was.Profile), keysOf(next.Profile)
	for _, key := range slices.Sorted(maps.Keys(now)) {
		if old[key] != now[key] && next.Profile != nil {
			c.Keys = append(c.Keys, KeyChange{key, old[key], now[key]})
		}
	}
	switch {
	case was.Profile == nil && next.Profile == nil:
	case was.Profile == nil:
		c.Profile = "added"
	case next.Profile == nil:
		c.Profile = "removed"
	case c.Keys != nil || was.Profile.Hash != next.Profile.Hash:
		c.Profile, c.Config = "changed", c.Keys == nil
	}
	return c
}

// keysOf gives each common key of a profile, which may be nil, as text.
func keysOf(p *site.Profile) map[string]string {
	texts := map[string]string{}
	for key, e := range cmp.Or(p, &site.Profile{}).Explain(nil, nil) {
		text, _ := json.Marshal(e.Value) // The values are made for JSON.
		texts[key] = strings.Trim(string(text), `"`)
	}
	return texts
}

func without[T comparable](all, known []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return slices.Contains(known, item) })
}
