package bmc

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// A Quirk is a way in which real Redfish services differ from the plain stand-in.
type Quirk string

// The quirks, each with where it was reported.
const (
	// SettingsOnly takes a boot override only at its settings object, as iDRAC 10
	// and AMI do (stmcginnis/gofish, pull request 511).
	SettingsOnly Quirk = "override at the settings object"
	// SettingsWithoutBoot has a settings object that takes no override, as iDRAC 9 does.
	SettingsWithoutBoot Quirk = "settings object without an override"

	// ForgetsMode stores Legacy unless a patch names the mode, as Supermicro does
	// (DMTF/Redfishtool, pull request 106). Its machine has only UEFI's PXE.
	ForgetsMode Quirk = "forgets the mode"
	// NeedsMode refuses a patch that does not name the mode
	// (github.com/ansible-collections/community.general/issues/11542).
	NeedsMode Quirk = "needs the mode"
	// StuckInLegacy takes any mode, and stores Legacy.
	StuckInLegacy Quirk = "stuck in legacy mode"
	// DropsFirstOverride takes the first override, and stores Disabled
	// (bmc-toolbox/bmclib, pull request 459). DropsEveryOverride always does.
	DropsFirstOverride Quirk = "drops the first override"
	DropsEveryOverride Quirk = "drops every override"

	// RefusesWeakETag gives W/"5" and wants "5", and DemandsWeakETag wants what it
	// gave. RefusesETags wants no If-Match. All are from openstack/sushy, connector.py.
	RefusesWeakETag Quirk = "refuses its weak ETag"
	DemandsWeakETag Quirk = "demands its weak ETag"
	RefusesETags    Quirk = "refuses every ETag"
	// HidesETag gives none, and still wants an If-Match.
	HidesETag Quirk = "hides its ETag"
	// GzipETag gives a client that accepts gzip a tag that never matches, and takes no "*".
	GzipETag Quirk = "ETag changes with compression"

	// InPOST refuses an override while the machine is on, with a code and no message,
	// as iLO does in the power-on self-test (github.com/ironcore-dev/metal-operator/issues/997).
	InPOST Quirk = "in POST"

	// Unavailable answers 503 to two in three requests of each kind. NotReady does
	// so to changes, with iDRAC's SYS518 and a 400 (openstack/sushy, connector.py).
	Unavailable Quirk = "unavailable"
	NotReady    Quirk = "not ready"

	// WrongTypes has numbers and strings where others belong (github.com/stmcginnis/gofish/issues/409).
	WrongTypes Quirk = "fields of the wrong type"
	// HidesResetTypes does not list them, and refuses the others all the same.
	HidesResetTypes Quirk = "hides its reset types"
	// RSAOnly has TLS 1.2 with RSA key exchange alone, as H3C's HDM does
	// (github.com/mrlhansen/idrac_exporter/issues/204).
	RSAOnly Quirk = "RSA key exchange"

	// HangsUpOnReset carries out a reset of any type, and closes the connection
	// without an answer. FailsAfterReset answers 500 instead.
	HangsUpOnReset  Quirk = "hangs up on a reset"
	FailsAfterReset Quirk = "fails after a reset"
)

func (r *Redfish) has(quirks ...Quirk) bool {
	return slices.ContainsFunc(quirks, func(q Quirk) bool { return slices.Contains(r.Quirks, q) })
}

// busy refuses a request if it is time to. seen counts those of each kind.
func (r *Redfish) busy(w http.ResponseWriter, request *http.Request, seen map[string]int) bool {
	kind := request.Method + request.URL.Path
	seen[kind]++
	switch {
	case seen[kind]%3 == 0:
		return false
	case r.has(Unavailable):
		refuse(w, http.StatusServiceUnavailable, "ServiceTemporarilyUnavailable", "The service is busy.")
	case r.has(NotReady) && request.Method != http.MethodGet:
		refuseByCode(w, "IDRAC.2.8.SYS518")
	default:
		return false
	}
	return true
}

func refuseByCode(w http.ResponseWriter, id string) {
	send(w, http.StatusBadRequest, object{"error": object{
		"message": "See @Message.ExtendedInfo for more information.", "@Message.ExtendedInfo": []object{{"MessageId": id}},
	}})
}

// shownETag is the tag that a request for a resource is given.
func (s *system) shownETag(request *http.Request) string {
	tag := s.etag(request.URL.Path)
	switch {
	case s.service.has(HidesETag):
		return ""
	case s.service.has(RefusesWeakETag, DemandsWeakETag):
		return "W/" + tag
	case s.service.has(GzipETag) && strings.Contains(request.Header.Get("Accept-Encoding"), "gzip"):
		return fmt.Sprintf(`"%s-gzip"`, strings.Trim(tag, `"`))
	}
	return tag
}

// takenETags are the values of If-Match with which a resource can be patched.
func (s *system) takenETags(path string) []string {
	switch {
	case s.service.has(RefusesETags):
		return []string{""}
	case s.service.has(DemandsWeakETag):
		return []string{"W/" + s.etag(path)}
	case s.service.has(RefusesWeakETag, GzipETag):
		return []string{s.etag(path)}
	}
	return []string{s.etag(path), "*"}
}
