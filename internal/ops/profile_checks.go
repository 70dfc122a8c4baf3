package ops

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/profiles"
)

// vet checks what an edit changes, before anything is written.
func (r *Runner) vet(e edit) error {
	settings, err := profiles.ParseHost(e.file, e.content)
	if err != nil {
		return InvalidError{err}
	}
	own, groups := r.opts.Files().Layers(e.file)
	var before profiles.Profile
	if own != nil {
		before = own.Alone()
	}
	after := settings.Alone()
	if _, err := profiles.Merge(settings, groups); err != nil && e.strict {
		return InvalidError{err}
	}
	for _, check := range []struct {
		key     string
		changed bool
		run     func() error
	}{
		{"mac", e.strict && !slices.Equal(before.MACs, after.MACs), func() error { return r.checkMACs(e.host, after.MACs) }},
		{"cluster", after.Cluster != before.Cluster, func() error { return r.checkCluster(after.Cluster) }},
		{"ip", after.IP != before.IP, func() error { return r.checkIdentity(e.host, profiles.Change{IP: after.IP}) }},
		{"hostname", after.Hostname != before.Hostname, func() error { return r.checkIdentity(e.host, profiles.Change{Hostname: after.Hostname}) }},
		{"bmc.password_file", e.strict && after.BMC.PasswordFile != before.BMC.PasswordFile, func() error { return r.checkPasswordFile(after.BMC.PasswordFile) }},
		{"bmc.password_env", e.strict && after.BMC.PasswordEnv != before.BMC.PasswordEnv, func() error { return checkPasswordEnv(after.BMC.PasswordEnv) }},
	} {
		if !check.changed {
			continue
		}
		if err := check.run(); err != nil {
			top, _, _ := strings.Cut(check.key, ".")
			return FieldError{err, check.key, settings.Line(top)}
		}
	}
	return nil
}

// FieldError is an error about one key of a profile.
type FieldError struct {
	Err  error
	Key  string
	Line int
}

func (e FieldError) Error() string { return e.Err.Error() }
func (e FieldError) Unwrap() error { return e.Err }

// checkMACs keeps a file with its machine.
func (r *Runner) checkMACs(v fleet.View, macs []boot.MAC) error {
	if !slices.Contains(macs, v.MAC()) {
		return fleet.Refuse("nothing was saved, as the profile no longer names %s: keep that MAC; a replacement is what moves a profile to another machine", v.MAC())
	}
	for _, mac := range macs {
		if _, err := r.opts.Fleet.Host(mac); err == nil && !slices.Contains(v.MACs, mac) {
			return fleet.Refuse("nothing was saved, as %s is another host's MAC: remove it from this profile", mac)
		}
	}
	return nil
}

func (r *Runner) checkCluster(name string) error {
	if _, err := r.opts.Fleet.Site().Config.Find(name); err != nil && name != "" {
		return InvalidError{err}
	}
	return nil
}

// checkPasswordFile admits only files that are meant for BMCs, since bootd sends
// the contents to an address that the caller can choose too.
func (r *Runner) checkPasswordFile(file string) error {
	if file == "" || file == path.Clean(file) && strings.HasPrefix(file, "secrets/bmc") || r.opts.Files().Snapshot().NamesPasswordFile(file) {
		return nil
	}
	return InvalidError{errors.New("a password file that is set from here must start with secrets/bmc, as in secrets/bmc-rack4, or be one that a profile or group names already: move the file there")}
}

// checkPasswordEnv is checkPasswordFile for a variable.
func checkPasswordEnv(name string) error {
	if name == "" || strings.HasPrefix(name, "BMC_") {
		return nil
	}
	return InvalidError{errors.New("a password variable that is set from here must start with BMC_, as in BMC_PASSWORD: rename it, or use a password file")}
}
