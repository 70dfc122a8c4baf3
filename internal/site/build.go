package site

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/profiles"
)

// built is a host's last profile, and the revisions of the files that gave it.
type built struct {
	profile    *Profile
	revisions  []uint64
	digests    [][sha256.Size]byte
	renderings map[*version]*rendering
}

// candidate is a profile on its way into a snapshot.
type candidate struct {
	profiles.Profile
	source *source
	// uses are all the files that shape it, lowest layer first.
	uses  []*source
	holds []condition.Condition

	// pool is the part of groupPool that the host needs. unnumbered is true if it
	// has not got that.
	pool, groupPool profiles.Pool
	unnumbered      bool
	successor       bool

	// sameInputs says that templates see what they saw in the last build.
	sameInputs bool
	renderings map[*version]*rendering
	// digests are those of its Ignition configs, script and MachineConfigs.
	digests [][sha256.Size]byte
}

// builder makes one snapshot from the loader's sources.
type builder struct {
	*loader
	problems []Problem
	// beside has the Butane, Ignition and iPXE files of hosts, by stem.
	beside     map[string][]*source
	groupFiles map[string][]*source
	groups     map[string]*profiles.Settings
	// broken has the stems of hosts' files that give no profile.
	broken   map[string]bool
	rendered map[[sha256.Size]byte]*rendering
	// rejected has the fault of each edit to a template that is not put in force.
	rejected map[*source]*profiles.Fault
	// noted has the index in problems of each fault that note has reported.
	noted map[profiles.Fault]int
	// hurt lists the hosts of each file that has a fault or a warning.
	hurt map[*source][]boot.MAC
}

// build joins what the last rescan read, and renders the templates.
func (l *loader) build(now time.Time) *Snapshot {
	b := &builder{loader: l, beside: map[string][]*source{}, groupFiles: map[string][]*source{},
		groups: map[string]*profiles.Settings{}, hurt: map[*source][]boot.MAC{}, broken: map[string]bool{},
		rendered: map[[sha256.Size]byte]*rendering{}, rejected: map[*source]*profiles.Fault{}, noted: map[profiles.Fault]int{}}
	sources := slices.SortedFunc(maps.Values(l.sources), func(a, b *source) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), strings.Compare(a.file, b.file))
	})
	hostFiles := b.sortOut(sources)
	b.settleMACs(hostFiles)
	b.collectMachineConfigs(sources)

	hosts := make([]*candidate, 0, len(hostFiles))
	for _, s := range hostFiles {
		if s.kept != nil {
			hosts = append(hosts, b.layer(s, s.kept.settings))
		} else {
			b.broken[s.stem()] = true
		}
	}
	b.reserveAll(hosts)
	for _, h := range hosts {
		last := l.built[h.source]
		h.sameInputs = slices.Equal(h.revisions(), last.revisions) && last.profile.Hostname == h.Hostname && last.profile.IP == h.IP
	}
	b.tryTemplates(hosts, sources)
	for _, h := range hosts {
		b.assemble(h)
	}
	l.renderings = b.rendered

	snap := &Snapshot{Config: l.cfg, Cluster: l.cluster(), Assets: l.catalog, MachineConfigs: l.machineConfigFragments()}
	previous := l.built
	l.built = make(map[*source]built, len(hosts))
	for _, h := range hosts {
		next := b.finish(h, previous[h.source], now)
		l.built[h.source] = next
		snap.Profiles = append(snap.Profiles, next.profile)
	}
	b.addSuccessors(snap, hosts, now)
	b.reportStrays(hostFiles)
	snap.Problems = b.reportFiles(sources)
	snap.origin = l.origin()
	snap.index()
	l.stale = false
	return snap
}

// addSuccessors gives each bootstrap host with `then: worker` its second profile.
// It keeps its address, and a hostname that its own file gives.
func (b *builder) addSuccessors(snap *Snapshot, hosts []*candidate, now time.Time) {
	previous := b.successors
	b.successors, snap.Successors = map[*source]built{}, map[*Profile]*Profile{}
	for i, first := range hosts {
		if !first.ThenWorker || len(first.holds) > 0 {
			continue
		}
		h := b.layer(first.source, first.source.kept.settings.AsWorker())
		h.IP, h.successor = first.IP, true
		b.assemble(h)
		b.successors[h.source] = b.finish(h, previous[h.source], now)
		snap.Successors[snap.Profiles[i]] = b.successors[h.source].profile
	}
}

// sortOut puts every valid file but the hosts' own in force, and gives those.
func (b *builder) sortOut(sources []*source) (hostFiles []*source) {
	for _, s := range sources {
		if s.kind == hostFile {
			hostFiles = append(hostFiles, s)
			continue
		}
		if !s.onTrial() {
			b.keep(s, s.wanted())
		}
		if strings.HasPrefix(s.file, groupsDir+"/") {
			name := profiles.GroupName(s.file)
			b.groupFiles[name] = append(b.groupFiles[name], s)
		} else if strings.HasPrefix(s.file, profilesDir+"/") {
			b.beside[s.stem()] = append(b.beside[s.stem()], s)
		}
	}
	for name, files := range b.groupFiles {
		b.groups[name] = nil
		if files[0].kept != nil {
			b.groups[name] = files[0].kept.settings
		}
	}
	return hostFiles
}

// layer merges a host's files, and holds the host if one of them is missing.
func (b *builder) layer(s *source, settings *profiles.Settings) *candidate {
	own := append([]*source{s}, b.beside[s.stem()]...)
	merged, err := profiles.Merge(settings, b.groups)
	h := &candidate{Profile: merged.Profile, source: s, pool: merged.Needs, groupPool: merged.Pool}
	if err != nil {
		fault := faultOf(s, err)
		b.noteFor(h, *fault, false)
		h.addHold(fileProblem(fault.Error()))
	}
	if role := b.sources[roleFiles[h.Role]]; role != nil {
		h.uses = append(h.uses, role)
	}
	// A stamp without the cluster's ID would make the host a stranger for good.
	if metadata := b.sources[metadataPath]; metadata != nil && metadata.kept == nil && h.Role.Installs() {
		h.uses = append(h.uses, metadata)
	}
	for _, name := range merged.Profile.Groups() {
		files := b.groupFiles[name]
		h.uses = append(h.uses, files...)
		if len(files) > 1 && files[1].kind == groupFile {
			b.hold(h, "group", fmt.Sprintf("%s and %s are both the settings of group %s: keep one", files[0].file, files[1].file, name))
		}
	}
	h.uses = append(h.uses, own...)
	for _, used := range h.uses {
		if used.kept == nil {
			h.addHold(fileProblem(used.fault.Error()))
		}
		if used.fault != nil || len(used.kept.warnings) > 0 {
			b.hurt[used] = append(b.hurt[used], h.MACs...)
		}
	}
	return h
}

func (h *candidate) addHold(c condition.Condition) {
	if !slices.Contains(h.holds, c) {
		h.holds = append(h.holds, c)
	}
}

// report notes a problem at a key of a host's own file.
func (b *builder) report(h *candidate, key, message string, warning bool) Problem {
	p := Problem{File: h.File, Line: h.source.kept.settings.Line(key), Message: message, Warning: warning, MACs: h.MACs}
	b.problems = append(b.problems, p)
	return p
}

// hold keeps a host from installing, for a fault in the value of a key.
func (b *builder) hold(h *candidate, key, message string) {
	h.addHold(fileProblem(b.report(h, key, key+": "+message, false).String()))
}

// fail holds a host that fails a check, or only warns if it waives the check.
func (b *builder) fail(h *candidate, key string, fault condition.Condition) {
	waived := slices.Contains(h.Waived, profiles.Check(fault.Code))
	fault.Cause = string(fault.Code) + ": " + fault.Cause
	p := b.report(h, key, fault.String(), waived)
	if !waived {
		p.Message = fault.Cause
		fault.Cause = p.String()
		b.problems[len(b.problems)-1].failed = fault
		h.addHold(fault)
	}
}

func (h *candidate) revisions() []uint64 {
	revisions := make([]uint64, len(h.uses))
	for i, s := range h.uses {
		revisions[i] = s.revision
	}
	return revisions
}

// finish gives the last profile again if nothing about it has changed.
func (b *builder) finish(h *candidate, last built, now time.Time) built {
	holds := h.holds
	if b.unlisted != "" {
		holds = append(slices.Clip(holds), fileProblem(profilesDir+": "+b.unlisted))
	}
	next := built{last.profile, h.revisions(), h.digests, h.renderings}
	if slices.Equal(next.revisions, last.revisions) && slices.Equal(h.digests, last.digests) && last.profile.Hostname == h.Hostname {
		if slices.Equal(last.profile.Holds, holds) && last.profile.IP == h.IP {
			return next
		}
		now = last.profile.Changed
	}
	next.profile = &Profile{Profile: h.Profile, Hash: hashProfile(h.Profile, h.digests), Changed: now, Holds: holds, Successor: h.successor}
	return next
}

// reportStrays warns of files that no host uses, as after a typo in a name.
func (b *builder) reportStrays(hostFiles []*source) {
	for _, s := range hostFiles {
		delete(b.beside, s.stem())
	}
	for stem, files := range b.beside {
		for _, s := range files {
			b.problems = append(b.problems, Problem{File: s.file, Warning: true,
				Message: "no host uses this file, as there is no " + stem + ".yaml: give it the name of its host's file"})
		}
	}
}

// reportFiles adds each file's own fault or warnings, and gives all problems.
func (b *builder) reportFiles(sources []*source) []Problem {
	for _, s := range sources {
		if s.fault == nil {
			for _, w := range s.latest.warnings {
				b.problems = append(b.problems, Problem{File: w.File, Line: w.Line, Message: w.Message, Warning: true, MACs: b.hurt[s]})
			}
			continue
		}
		// A file that may hold MachineConfigs is listed already, with the hosts of their pools.
		if i, ok := b.noted[*s.fault]; ok && s.kept == nil {
			b.problems[i].MACs = append(b.problems[i].MACs, b.hurt[s]...)
			continue
		}
		p := Problem{File: s.file, Line: s.fault.Line, Message: s.fault.Message, MACs: b.hurt[s]}
		if s.kept != nil {
			p.Message += lastGoodNote
		} else if s.kind == hostFile {
			p.MACs = s.guessed
		}
		b.problems = append(b.problems, p)
	}
	if b.unlisted != "" {
		b.problems = append(b.problems, Problem{File: profilesDir, Message: b.unlisted})
	}
	if b.unscanned != "" {
		b.problems = append(b.problems, Problem{File: "assets", Message: b.unscanned})
	}
	slices.SortStableFunc(b.problems, func(x, y Problem) int {
		return cmp.Or(strings.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line))
	})
	return b.problems
}

const lastGoodNote = " (the last good version stays in force)"
