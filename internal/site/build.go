package site

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/profiles"
)

// built is a host's last profile, and the revisions of the files that gave it.
type built struct {
	profile    *Profile
	revisions  []uint64
	digests    [][sha256.Size]byte
	renderings map[*version]rendered
	// quietAt is the loader's revision when it was built, or 0 if the host has
	// something to report, which every build must do again.
	quietAt uint64
}

// candidate is a profile on its way into a snapshot.
type candidate struct {
	profiles.Profile
	source *source
	// cluster is nil in a site that names none. clusterDir is "" if the host is in no cluster.
	cluster    *config.Cluster
	clusterDir string
	// uses are all the files that shape it, lowest layer first.
	uses  []*source
	holds []condition.Condition

	// pool is the part of groupPool that the host needs. unnumbered is true if it
	// has not got that.
	pool, groupPool profiles.Pool
	unnumbered      bool
	successor       bool

	// compared is true if it is checked against other hosts, which every build must do again.
	compared bool
	// reported is true once it is listed under a problem.
	reported bool
	// loading is true while one of its templates is rendered in the background.
	loading    bool
	renderings map[*version]rendered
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
	// broken has the stems of hosts' files that give no profile.
	broken map[string]bool
	// rejected has the fault of each edit to a template that is not put in force.
	rejected map[*source]*profiles.Fault
	// loading has the files that are read or rendered in the background.
	loading map[string]bool
	// noted has the index in problems of each fault that note has reported.
	noted map[profiles.Fault]int
	// named has the groups that apply to some host. layers is zero unless a file is unused.
	named  map[string]bool
	layers layers
}

func (l *loader) newBuilder() *builder {
	return &builder{loader: l, beside: map[string][]*source{}, groupFiles: map[string][]*source{}, broken: map[string]bool{},
		rejected: map[*source]*profiles.Fault{}, loading: map[string]bool{}, noted: map[profiles.Fault]int{}}
}

// build joins what the last rescan read, and renders the templates.
func (l *loader) build(now time.Time) *Snapshot {
	b := l.newBuilder()
	sources := l.sortedSources()
	hostFiles := b.sortOut(sources)
	b.settleMACs(hostFiles)
	b.findNearMisses(sources, hostFiles)
	views := b.readClusters(sources)
	b.noteButaneConflicts(sources)

	hosts := make([]*source, 0, len(hostFiles))
	for _, s := range hostFiles {
		if s.kept != nil {
			hosts = append(hosts, s)
		} else {
			b.broken[s.stem()] = true
		}
	}
	changed := b.reserveAll(hosts)
	for _, view := range views {
		b.checkPlatform(view.Config.Cluster, view.Cluster, changed)
		b.reportClusterFaults(view.Config.Cluster, changed)
	}
	b.tryTemplates(changed, sources)

	snap := &Snapshot{Config: l.cfg, Assets: l.catalog,
		Successors: map[*Profile]*Profile{}, origin: l.origin(), passwordFiles: passwordFiles(sources)}
	if l.cfg.Several() {
		snap.views = views
	} else {
		snap.Cluster, snap.MachineConfigs = views[0].Cluster, views[0].MachineConfigs
	}
	inForce := make([]*built, 0, len(hosts))
	for _, h := range changed {
		s := h.source
		s.built = b.finish(h, s.built, now)
		if h.Then != "" && len(h.holds) == 0 {
			s.successor = b.finish(b.successorOf(h), s.successor, now)
			snap.Successors[s.built.profile] = s.successor.profile
			inForce = append(inForce, &s.successor)
		}
	}
	for _, s := range hosts {
		snap.Profiles = append(snap.Profiles, s.built.profile)
		inForce = append(inForce, &s.built)
	}
	l.renderings, snap.origin.locals = renderingsOf(inForce)
	snap.origin.loading = b.loading
	b.reportSharedBMCs(hosts)
	snap.SpareGroups, snap.PasswordFiles = b.reportUnused(sources, hostFiles), passwordFileUses(sources)
	snap.Problems = b.allProblems(sources)
	snap.index()
	l.stale = false
	return snap
}

// successorOf gives the second profile of a bootstrap host with `then`. It keeps
// its address. A worker keeps a hostname that its own file gives, and a lent host any.
func (b *builder) successorOf(first *candidate) *candidate {
	h := b.layer(first.source, first.source.kept.settings.As(first.Then))
	h.IP, h.successor = first.IP, true
	if first.Then == boot.RoleControlPlane {
		h.Hostname = first.Hostname
	}
	return h
}

// sortOut puts every valid file but the hosts' own in force, and gives those.
func (b *builder) sortOut(sources []*source) (hostFiles []*source) {
	for _, s := range sources {
		if s.kind == hostFile {
			hostFiles = append(hostFiles, s)
			continue
		}
		if s.loading != nil {
			b.loading[s.file] = true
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
	b.groups = map[string]*profiles.Settings{}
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
		b.holdFor(h, faultOf(s.file, err))
	}
	b.holdForNearMisses(h)
	inCluster := b.findCluster(h, merged.ClusterFrom)
	if role := b.sources[fileOf(h.cluster, roleFiles[h.Role])]; role != nil && inCluster {
		h.uses = append(h.uses, role)
	}
	if single := b.sources[fileOf(h.cluster, inPlacePath)]; single != nil && inCluster && h.Role == boot.RoleControlPlane {
		h.uses = append(h.uses, single)
	}
	// A stamp without the cluster's ID would make the install look like another cluster's for good.
	if metadata := b.sources[fileOf(h.cluster, metadataPath)]; metadata != nil && inCluster && metadata.kept == nil && h.Role.Installs() {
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
	}
	return h
}

func (h *candidate) revisions() []uint64 {
	revisions := make([]uint64, len(h.uses))
	for i, s := range h.uses {
		revisions[i] = s.revision
	}
	return revisions
}

// sameInputs reports whether the host has the files, name and address that it had.
func (h *candidate) sameInputs(last built) bool {
	return slices.Equal(h.revisions(), last.revisions) && last.profile.Hostname == h.Hostname && last.profile.IP == h.IP
}

// finish completes a host. It gives the last profile again if nothing about it has changed.
func (b *builder) finish(h *candidate, last built, now time.Time) built {
	b.assemble(h)
	holds := h.holds
	if b.unlisted != "" {
		holds = append(slices.Clip(holds), fileProblem(profilesDir+": "+b.unlisted))
	}
	next := built{profile: last.profile, revisions: h.revisions(), digests: h.digests, renderings: h.renderings}
	if !h.reported && !h.compared && !h.loading && h.Then == "" {
		next.quietAt = b.revision
	}
	if slices.Equal(next.revisions, last.revisions) && slices.Equal(h.digests, last.digests) && last.profile.Hostname == h.Hostname {
		if slices.Equal(last.profile.Holds, holds) && last.profile.IP == h.IP {
			return next
		}
		now = last.profile.Changed
	}
	next.profile = &Profile{Profile: h.Profile, Hash: hashProfile(h.Profile, h.digests), Changed: now, Holds: holds, Successor: h.successor}
	return next
}
