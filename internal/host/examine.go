package host

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/bootd/bootd/inventory"
	"github.com/bootd/bootd/profiles"
)

// checkSite stands for all that the site lacks to install a host. No profile
// can waive it.
const checkSite profiles.Check = "site"

// CheckStatus is how a check came out.
type CheckStatus string

// The ways that a check comes out.
const (
	Passed CheckStatus = "passed"
	Failed CheckStatus = "failed"
	Warned CheckStatus = "warned"
	Waived CheckStatus = "waived"
)

// Result is one host check, as it came out.
type Result struct {
	Name   profiles.Check `json:"name"`
	Status CheckStatus    `json:"status"`
	Cause  string         `json:"cause"`
	Cure   string         `json:"cure"`
}

// Examination is a host's checks, and the name of its install disk if known.
type Examination struct {
	Checks []Result
	Disk   string
}

// Examine runs every check for the operator to see, where assess stops at the
// first hold. Nothing is decided by it.
func Examine(h Host, w World) Examination {
	if !w.installs() {
		return Examination{}
	}
	h, _ = Step(h, Review{}, w)
	var results []Result
	c := checker{World: w, results: &results}
	// Once the write has begun, what is on the disks is no obstacle.
	ahead := h.Ordered() || h.Installed == nil && !h.writing()
	if ahead && w.Blocked != "" {
		c.bar(checkSite, w.Blocked)
	}
	c.settings()
	c.image(h.Inventory)
	if impossible := c.bond(h.Inventory, h.FromGuard); impossible != "" {
		c.bar(profiles.CheckBondLink, impossible)
	}
	if h.Inventory == nil {
		return Examination{Checks: results}
	}
	c.hardware(h.Inventory, h.ClockSkew)
	if ahead {
		disk := h.examineDisks(&c)
		return Examination{Checks: results, Disk: disk}
	}
	disk, known := h.written()
	if known {
		c.disk(disk)
	}
	return Examination{Checks: results, Disk: disk.Name}
}

// examineDisks gives the name of the install disk, or "".
func (h Host) examineDisks(c *checker) string {
	old := h.strangeInstalls(c.World)
	switch {
	case len(old) == 0:
		c.pass(profiles.CheckOldInstall)
	case c.waived(profiles.CheckOldInstall):
		c.record(Result{profiles.CheckOldInstall, Waived, "an old install may be on " + listDisks(old), ""})
	default:
		c.refuse(h.oldInstall(old[0], c.World))
	}
	p := h.plan(c.World)
	c.plan(p)
	c.refuse(cmp.Or(p.obstacle, h.unconsented(p, c.World)))
	if len(p.chosen) == 0 {
		return ""
	}
	return p.chosen[0].Name
}

// written gives the disk that is being written, or has the host's install.
func (h Host) written() (inventory.Disk, bool) {
	for _, d := range h.Inventory.Disks {
		if h.writing() && d.Name == path.Base(h.Write.GoAhead.Disk) || h.hasInstall(d) {
			return d, true
		}
	}
	return inventory.Disk{}, false
}

func (c *checker) pass(check profiles.Check) { c.record(Result{Name: check, Status: Passed}) }

// refuse records a fault that nothing waives, unless it is zero or recorded.
func (c *checker) refuse(f Fault) {
	result := Result{f.Check, Failed, f.Cause, f.Cure}
	if f.Cause != "" && !slices.Contains(*c.results, result) {
		c.record(result)
	}
}

// bar records a hold that is worded as "cause: cure". A colon in backquotes is
// part of a setting.
func (c *checker) bar(check profiles.Check, hold string) {
	r := Result{Name: check, Status: Failed, Cause: hold}
	for i := strings.LastIndex(hold, ": "); i >= 0; i = strings.LastIndex(hold[:i], ": ") {
		if strings.Count(hold[i:], "`")%2 == 0 {
			r.Cause, r.Cure = hold[:i], hold[i+2:]
			break
		}
	}
	c.record(r)
}

// record lists a check as passed only if no part of it came out otherwise.
func (c *checker) record(r Result) {
	if c.results == nil {
		return
	}
	switch i := slices.IndexFunc(*c.results, func(o Result) bool { return o.Name == r.Name }); {
	case i >= 0 && (*c.results)[i].Status == Passed:
		(*c.results)[i] = r
	case i < 0 || r.Status != Passed:
		*c.results = append(*c.results, r)
	}
}
