package appliance

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootd/bootd/internal/ipam/probe"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// state is what bootd.yaml and the interface were at one poll, and the settings
// that follow from them.
type state struct {
	file site.Settings
	// link is the interface as it last suited the settings. generation counts
	// the times that it was made again, and gone is true while it does not exist.
	link       probe.Link
	generation int
	gone       bool
	// holdsAddress is false while the address that machines are told is another box's.
	holdsAddress bool

	// settings are in force, and cfg is those resolved against link. cfg stays
	// the same pointer for as long as its contents do.
	settings   config.Config
	cfg        *config.Config
	restartDue []string
	// saved is the version of the file that is kept as the last good one.
	saved *config.Config
	// fileFault is why the file is not in force, and linkFault why no machine reaches bootd.
	fileFault, linkFault error
}

// firstState refuses what later polls only report, as somebody is there to read it.
func (a Appliance) firstState() (s state, err error) {
	s.file = site.ReadSettings(a.Dir)
	if s.file.Fault != nil {
		return s, s.file.Fault
	}
	s.settings = a.Override(*s.file.Config)
	s.link, err = a.Link(s.settings.Interface)
	if err != nil {
		return s, err
	}
	if err := s.use(s.settings, s.link); err != nil {
		return s, err
	}
	err = a.fallBack(&s)
	s.holdsAddress = holdsAddress(s.cfg, s.link)
	return s, err
}

func holdsAddress(cfg *config.Config, link probe.Link) bool {
	return !cfg.Failover.On() || slices.ContainsFunc(link.Addresses, func(p netip.Prefix) bool { return p.Addr() == cfg.Address })
}

// fallBack puts the last good settings in force if the file has since been edited in a way
// that a poll would refuse. Not to start would hurt the cluster as much as the edit.
func (a Appliance) fallBack(s *state) error {
	saved := site.LastGoodSettings(a.Dir)
	if saved == nil || saved.Equal(*s.file.Config) {
		return nil
	}
	last, files := a.Override(*saved), site.Load(a.Dir, saved)
	s.fileFault = newConflict(files, &last, &s.settings)
	if s.fileFault == nil {
		return nil
	}
	last.Interface = s.settings.Interface
	if s.use(last, s.link) != nil {
		return s.fileFault
	}
	return nil
}

// poll gives the next state. Whatever is wrong, the last good settings stay in force.
func (a Appliance) poll(last state, files *site.Snapshot) state {
	s, name := last, last.settings.Interface
	link, err := a.Link(name)
	s.gone, s.holdsAddress = err != nil, holdsAddress(last.cfg, link)
	switch {
	case s.gone:
		link, s.linkFault = last.link, fmt.Errorf("interface %s is gone: bring it back", name)
	case !link.Up():
		s.linkFault = fmt.Errorf("interface %[1]s is down: run `ip link set %[1]s up`", name)
	case !link.Carrier():
		s.linkFault = fmt.Errorf("interface %s has no carrier: check its cable and the switch", name)
	default:
		s.linkFault = nil
	}

	s.file = s.file.Poll()
	var edited config.Config
	edited, s.restartDue = last.settings.Apply(a.Override(*s.file.Config))
	conflict := newConflict(files, &last.settings, &edited)
	if conflict != nil {
		edited = last.settings
	}
	err = s.use(edited, link)
	if err != nil {
		// If the running settings do not suit the interface either, it is at fault.
		if unsuited := s.use(last.settings, link); unsuited != nil {
			s.linkFault = unsuited
			err = s.use(edited, last.link)
		}
	}
	s.fileFault = cmp.Or(s.file.Fault, conflict, err)
	// A copy that cannot be saved is tried again at the next poll.
	inForce := s.fileFault == nil && len(s.restartDue) == 0
	if inForce && s.saved != s.file.Config && site.SaveLastGoodSettings(a.Dir, s.file.Config) == nil {
		s.saved = s.file.Config
	}

	if last.gone && !s.gone || s.link.Index != last.link.Index {
		s.generation++
		a.Log.Warn().Str("interface", name).Msg("the interface was made again")
	}
	if s.cfg.Address != last.cfg.Address {
		a.Log.Warn().Msgf("the interface's address has changed from %s to %s", last.cfg.Address, s.cfg.Address)
	}
	if !s.settings.Equal(last.settings) {
		a.Log.Info().Msg("the edit to " + config.FileName + " is in force")
	}
	return s
}

// newConflict says how an edit would take a running cluster's balancer or names away,
// or a host's address. The snapshot reports a conflict that the last settings had too.
func newConflict(files *site.Snapshot, last, edited *config.Config) error {
	if conflict := platformConflict(files, edited); conflict != nil && platformConflict(files, last) == nil {
		return conflict
	}
	for _, p := range files.Profiles {
		k := edited.ClusterAt(p.IP)
		if p.IP.IsValid() && k != nil && last.ClusterAt(p.IP) == nil {
			return fmt.Errorf("%s is the address of %s (%s), so the cluster %s cannot have it: give the cluster an unused one", p.IP, p.Hostname, p.File, k.Name)
		}
	}
	return nil
}

func platformConflict(files *site.Snapshot, settings *config.Config) error {
	var conflict error
	for _, k := range settings.Clusters() {
		if view := files.InDir(k.Dir()); view != nil {
			conflict = cmp.Or(conflict, view.Cluster.Platform.Conflict(k))
		}
	}
	return conflict
}

// use puts settings in force on a link, unless they do not suit it.
func (s *state) use(settings config.Config, link probe.Link) error {
	cfg := settings
	if err := cfg.Resolve(link.Addresses); err != nil {
		return err
	}
	s.settings, s.link = settings, link
	if s.cfg == nil || !s.cfg.Equal(cfg) {
		s.cfg = &cfg
	}
	return nil
}

func (s state) problems() (problems []site.Problem) {
	if s.fileFault != nil {
		problems = append(problems, site.RefusedSettings(s.fileFault))
	}
	if s.linkFault != nil {
		problems = append(problems, site.Problem{File: config.FileName, Message: "no machine reaches bootd: " + s.linkFault.Error()})
	}
	if len(s.restartDue) > 0 {
		message := "a restart is due: the edit to `" + strings.Join(s.restartDue, "`, `") + "` is not in force until you restart bootd"
		problems = append(problems, site.Problem{File: config.FileName, Message: message, Warning: true})
	}
	return problems
}
