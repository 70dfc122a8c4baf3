package assets

import "regexp"

// buildDate finds the day in an SCOS build's name, such as 9.0.20250510-0 or
// 418.9.202504300632-0.
var buildDate = regexp.MustCompile(`^\d+\.\d+\.(20\d\d[01]\d[0-3]\d)`)

// day gives an SCOS build's date as YYYYMMDD, which sorts as text. It is empty
// for any other set, and for a build whose name does not tell.
func (s Set) day() string {
	found := buildDate.FindStringSubmatch(s.Build)
	if s.Kind != SCOS || found == nil {
		return ""
	}
	return found[1]
}

// FailsSecureBoot reports whether an SCOS build is known not to boot with Secure
// Boot on. The dates are those between which CoreOS listed its own Secure Boot
// tests as failing, in kola-denylist.yaml of coreos/rhel-coreos-config.
func (s Set) FailsSecureBoot() bool {
	day := s.day()
	switch {
	case day == "":
		return false
	// Until then, CentOS Stream's shim refused its own kernel.
	case day < "20251114":
		return true
	}
	// A kernel update broke it again, in CentOS Stream 10 only.
	return stream10.MatchString(s.Build) && day >= "20251219" && day < "20260217"
}

// ignitionReleases has the day on which Ignition first read each spec 3.x, newest first.
var ignitionReleases = []struct {
	day   string
	minor int
}{
	{"20260217", 6}, // Ignition 2.26.0
	{"20241022", 5}, // 2.20.0
	{"20230221", 4}, // 2.15.0
	{"20210625", 3}, // 2.11.0
}

// MaxIgnitionMinor gives the newest spec 3.x that had been released when an SCOS
// build was made, or 0 if its date is not known. The build cannot read a newer
// spec. One made just after a release may not have that release yet.
func (s Set) MaxIgnitionMinor() int {
	for _, release := range ignitionReleases {
		if s.day() >= release.day {
			return release.minor
		}
	}
	return 0
}
