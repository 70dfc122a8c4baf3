package cluster

import (
	"fmt"
	"strings"

	"github.com/bootd/bootd/internal/condition"
)

// The codes of the reasons why a CSR waits.
const (
	CSRSigner       condition.Code = "csr-signer"
	CSRInvalid      condition.Code = "csr-invalid"
	CSRUnknownNode  condition.Code = "csr-unknown-node"
	CSRNotInstalled condition.Code = "csr-not-installed"
	CSRForeign      condition.Code = "csr-foreign"
	CSRMismatch     condition.Code = "csr-mismatch"
	CSRAutomatic    condition.Code = "csr-automatic"
	CSRNeedless     condition.Code = "csr-needless"
	CSRLate         condition.Code = "csr-late"
	CSROldNode      condition.Code = "csr-old-node"
	CSRRenewal      condition.Code = "csr-renewal"
	CSRManual       condition.Code = "csr-manual"
	CSRFailed       condition.Code = "csr-failed"
)

// csrCures has the cure of each code whose cure needs only the request's name, for which {csr} stands.
var csrCures = map[condition.Code]string{
	CSRSigner:       "leave it to its own approver, or run `oc adm certificate approve {csr}` if you know who sent it",
	CSRInvalid:      "no kubelet asks like that, so find out who sent it, and run `oc adm certificate deny {csr}`",
	CSRUnknownNode:  "if the machine is yours, give it a profile with that hostname and reinstall it, or run `oc adm certificate approve {csr}`; if not, run `oc adm certificate deny {csr}`",
	CSRNotInstalled: "let its install finish, and the new system asks again; `oc adm certificate deny {csr}` ends this request",
	CSRForeign:      "if the request is its own, run `oc adm certificate approve {csr}`",
	CSRMismatch:     "if the node does have that, correct its profile or run `oc adm certificate approve {csr}`; if not, run `oc adm certificate deny {csr}`",
	CSRAutomatic:    "wait a minute, and if it is still there, look at `oc describe clusteroperator kube-controller-manager`",
	CSRNeedless:     "the node does not need it, so run `oc adm certificate deny {csr}`",
	CSRLate:         "if the request is its own, run `oc adm certificate approve {csr}`",
	CSRManual:       "run `oc adm certificate approve {csr}`",
	CSRFailed:       "bootd tries again by itself; if that lasts, run `oc adm certificate approve {csr}`",
}

// refusef gives why a request waits. Its code must be in csrCures.
func refusef(code condition.Code, format string, args ...any) error {
	return condition.New(code, fmt.Sprintf(format, args...), "")
}

// whyPending gives a refusal of the named request its cure. One without a code is
// of a request that is not in the form of a kubelet's.
func whyPending(name string, refusal error) condition.Condition {
	why := condition.From(refusal, CSRInvalid, "")
	if why.Cure == "" {
		why.Cure = strings.ReplaceAll(csrCures[why.Code], "{csr}", name)
	}
	return why
}
