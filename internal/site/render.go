package site

import (
	"crypto/sha256"
	"slices"

	"github.com/bootd/bootd/profiles"
)

// rendering is what a template gives. Hosts share one if their scripts are the same,
// or the frames of their Butane.
type rendering struct {
	sum [sha256.Size]byte
	// One of script, frame and fault is set.
	script *version
	frame  *frame
	fault  *profiles.Fault
	// unrun is true when the template stopped short, as at a missing variable.
	unrun bool
	// loading gives the rendering that will take this one's place. Until then fault says so.
	loading *load[*rendering]

	// outdated is set once one of the local files has changed.
	locals   inputs
	outdated bool
}

// rendered is a rendering, and the version that it gives one host. After a fault there
// is none, but while the rendering loads, the host keeps the one that it had.
type rendered struct {
	*rendering
	result *version
}

// render runs a template for a host, unless the last build did with the same inputs.
func (b *builder) render(h *candidate, s *source, v *version) rendered {
	r := h.renderings[v]
	if r.rendering == nil && !h.successor && h.sameInputs(h.source.built) {
		r = h.source.built.renderings[v]
	}
	if r.rendering == nil || r.outdated {
		r = b.renderAnew(h, s, v)
	}
	if r.loading != nil {
		h.loading, b.loading[s.file] = true, true
		r.result = h.lastBuilt().renderings[v].result
	}
	if h.renderings == nil {
		h.renderings = map[*version]rendered{}
	}
	h.renderings[v] = r
	return r
}

func (h *candidate) lastBuilt() built {
	if h.successor {
		return h.source.successor
	}
	return h.source.built
}

// renderAnew makes each distinct rendering once.
func (b *builder) renderAnew(h *candidate, s *source, v *version) rendered {
	text, err := v.template.Render(&h.Profile)
	if err != nil {
		return rendered{rendering: &rendering{fault: faultOf(s.file, err), unrun: true}}
	}
	var own []profiles.Text
	if s.kind == butaneFile {
		text, own = text.Split(mustRead)
	}
	sum := text.Sum()
	r := b.renderings[sum]
	if r == nil || r.outdated {
		r = b.newRendering(s, text)
		r.sum, b.renderings[sum] = sum, r
	}
	if r.frame != nil {
		return rendered{r, r.frame.with(own)}
	}
	return rendered{r, r.script}
}

func (b *builder) newRendering(s *source, text *profiles.Rendered) *rendering {
	if s.kind == scriptFile {
		script, err := scriptVersion(text.Script())
		return &rendering{script: script, fault: faultOf(s.file, err)}
	}
	config, err := text.Butane(b.dir)
	if err != nil {
		return &rendering{fault: faultOf(s.file, err)}
	}
	file, locals := s.file, inputsOf(config.Locals())
	job := startLoad(b.loader, locals.size(), func() *rendering {
		frame, locals, err := translateFrame(config)
		return &rendering{frame: frame, locals: locals, fault: faultOf(file, err)}
	})
	if job.finished(b.loader) {
		return job.result
	}
	return &rendering{loading: job, locals: locals, fault: &profiles.Fault{File: file, Message: stillLoading}}
}

// renderingsOf gives the renderings of hosts by sum, and their local files by profile.
func renderingsOf(hosts []*built) (map[[sha256.Size]byte]*rendering, map[*Profile][]inputs) {
	renderings, locals := map[[sha256.Size]byte]*rendering{}, map[*Profile][]inputs{}
	for _, h := range hosts {
		for _, r := range h.renderings {
			renderings[r.sum] = r.rendering
			if len(r.locals) > 0 {
				locals[h.profile] = append(locals[h.profile], r.locals)
			}
		}
	}
	return renderings, locals
}

// scanRenderings outdates those that have loaded, or whose local files may have changed.
func (l *loader) scanRenderings() {
	for sum, r := range l.renderings {
		if r.loading != nil && r.loading.finished(l) {
			r.outdated = true
			r = r.loading.result
			r.sum, l.renderings[sum] = sum, r
			l.touchShared()
		}
		if r.loading == nil && r.locals.changed() {
			r.outdated = true
			l.touchShared()
		}
	}
}

// onTrial reports whether a file is an edited template that is not in force
// yet: only rendering it shows whether the edit broke it.
func (s *source) onTrial() bool {
	return s.kept != nil && s.latest != nil && s.latest != s.kept && s.latest.template != nil
}

// tryTemplates puts each edited template in force, unless what it renders is
// invalid for all of its hosts, and the last good version is of use to one.
func (b *builder) tryTemplates(hosts []*candidate, sources []*source) {
	works, faults := map[*source]bool{}, map[*source]*profiles.Fault{}
	for _, h := range hosts {
		for _, s := range h.parts() {
			if !s.onTrial() || works[s] {
				continue
			}
			switch r := b.render(h, s, s.latest); {
			case r.loading != nil: // It proves nothing yet.
			case r.fault == nil, r.unrun:
				works[s] = true
			case s.kept.template == nil, b.render(h, s, s.kept).fault == nil:
				faults[s] = r.fault
			}
		}
	}
	for _, s := range sources {
		switch {
		case b.loading[s.file] && !works[s]: // It stays on trial.
		case faults[s] != nil && !works[s]:
			b.rejected[s] = faults[s]
		case s.onTrial():
			b.keep(s, s.latest)
		}
	}
}

// parts gives a host's Butane and Ignition files, and its topmost script.
func (h *candidate) parts() (parts []*source) {
	var script []*source
	for _, s := range h.uses {
		switch {
		case s.kept == nil:
		case s.kind == scriptFile:
			script = []*source{s}
		// A template would only report the missing name or address again.
		case s.kind == butaneFile && !h.unnumbered, s.kind == ignitionFile:
			parts = append(parts, s)
		}
	}
	if h.unnumbered {
		return parts
	}
	return append(parts, script...)
}

// assemble gives a host its Ignition configs and its script, and reports their faults.
func (b *builder) assemble(h *candidate) {
	for _, s := range h.uses {
		b.noteFile(h, s)
	}
	var configs []part
	for _, s := range h.parts() {
		v := s.kept
		if fault := b.rejected[s]; fault != nil {
			b.note(h, withLastGood(*fault), false)
		}
		if v.template != nil {
			r := b.render(h, s, v)
			if r.result == nil {
				b.holdFor(h, r.fault)
				continue
			}
			v = r.result
			for _, w := range v.warnings {
				b.note(h, w, true)
			}
		}
		if h.isDeferred(s, v) {
			continue
		}
		h.digests = append(h.digests, v.digest)
		if s.kind == scriptFile {
			h.Script = v.script
		} else if asSection(s.file) != roleFiles[h.Role] && !startsCluster(s.file) {
			h.Ignition = append(h.Ignition, v.fragment)
			b.warnOverridden(h, s, v)
			configs = append(configs, part{s, v.identity})
		}
	}
	if h.Role.Installs() && h.Script == "" {
		b.checkHostname(h, configs)
		b.checkAddress(h, configs)
	}
	h.markIfLent()
	b.applyMachineConfigs(h)
	if h.BootAlways && !slices.ContainsFunc(h.uses, func(s *source) bool { return s.kind == scriptFile }) {
		b.hold(h, "boot", "always needs a script, and there is none: create "+h.source.stem()+".ipxe, or write boot: once")
	}
}
