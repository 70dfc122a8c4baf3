package cluster

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	configGroup   = "config.openshift.io"
	operatorGroup = "operator.openshift.io"
	maxMessageLen = 300
)

var (
	configMaps         = kind[configMap]{"", "configmaps"}
	nodes              = kind[node]{"", "nodes"}
	pods               = kind[pod]{"", "pods"}
	csrs               = kind[csr]{"certificates.k8s.io", "certificatesigningrequests"}
	clusterVersions    = kind[clusterVersion]{configGroup, "clusterversions"}
	clusterOperators   = kind[operator]{configGroup, "clusteroperators"}
	schedulers         = kind[scheduler]{configGroup, "schedulers"}
	networks           = kind[network]{configGroup, "networks"}
	etcds              = kind[operator]{operatorGroup, "etcds"}
	ingressControllers = kind[ingressController]{operatorGroup, "ingresscontrollers"}
	pools              = kind[pool]{"machineconfiguration.openshift.io", "machineconfigpools"}
	routes             = kind[route]{"route.openshift.io", "routes"}
)

// Meta is exported for the decoder's sake, which skips unexported fields.
type Meta struct {
	Name            string            `json:"name"`
	UID             string            `json:"uid"`
	ResourceVersion string            `json:"resourceVersion"`
	Created         metav1.Time       `json:"creationTimestamp"`
	Labels          map[string]string `json:"labels"`
	Annotations     map[string]string `json:"annotations"`
}

func (m Meta) name() string { return m.Name }

type statusCondition struct {
	Type    string      `json:"type"`
	Status  string      `json:"status"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	Since   metav1.Time `json:"lastTransitionTime"`
}

type conditions []statusCondition

func (cs conditions) find(name string) statusCondition {
	if i := slices.IndexFunc(cs, func(c statusCondition) bool { return c.Type == name }); i >= 0 {
		return cs[i]
	}
	return statusCondition{Type: name}
}

func (cs conditions) holds(name string) bool { return cs.find(name).Status == "True" }

// unmet tells of the first wish, such as "Degraded=False", that is not granted.
func (cs conditions) unmet(wishes ...string) string {
	for _, wish := range wishes {
		name, status, _ := strings.Cut(wish, "=")
		if c := cs.find(name); c.Status != status {
			return c.String()
		}
	}
	return ""
}

var urlUser = regexp.MustCompile(`://[^/\s]+@`)

// String is one line. Operators quote URLs, and a proxy's may hold a password.
func (c statusCondition) String() string {
	if c.Status == "" {
		return c.Type + " is not reported"
	}
	text := c.Type + "=" + c.Status
	if c.Reason != "" {
		text += " (" + c.Reason + ")"
	}
	message := []rune(urlUser.ReplaceAllString(strings.Join(strings.Fields(c.Message), " "), "://…@"))
	if len(message) > maxMessageLen {
		message = append(message[:maxMessageLen], '…')
	}
	return strings.TrimSuffix(text+": "+string(message), ": ")
}

type configMap struct {
	Data map[string]string `json:"data"`
}

type taint struct {
	Key       string `json:"key"`
	Value     string `json:"value,omitempty"`
	Effect    string `json:"effect"`
	TimeAdded string `json:"timeAdded,omitempty"`
}

type node struct {
	Meta `json:"metadata"`
	Spec struct {
		Unschedulable bool    `json:"unschedulable"`
		Taints        []taint `json:"taints"`
	} `json:"spec"`
	Status struct {
		Conditions conditions `json:"conditions"`
		Addresses  []struct {
			Type    string `json:"type"`
			Address string `json:"address"`
		} `json:"addresses"`
		Info struct {
			Kubelet string `json:"kubeletVersion"`
			OS      string `json:"osImage"`
			Kernel  string `json:"kernelVersion"`
			Runtime string `json:"containerRuntimeVersion"`
		} `json:"nodeInfo"`
	} `json:"status"`
}

func (n node) ready() bool { return n.Status.Conditions.holds("Ready") }

type pod struct {
	Meta   `json:"metadata"`
	Status struct {
		Phase      string     `json:"phase"`
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

type csr struct {
	Meta `json:"metadata"`
	Spec struct {
		Request  []byte   `json:"request"`
		Signer   string   `json:"signerName"`
		Username string   `json:"username"`
		Groups   []string `json:"groups"`
		Usages   []string `json:"usages"`
	} `json:"spec"`
	Status struct {
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

// pending is false once a request is approved, denied or failed.
func (c csr) pending() bool {
	return !slices.ContainsFunc([]string{"Approved", "Denied", "Failed"}, func(name string) bool {
		return c.Status.Conditions.find(name).Status != ""
	})
}

type clusterVersion struct {
	Status struct {
		Conditions conditions `json:"conditions"`
		Desired    struct {
			Version string `json:"version"`
		} `json:"desired"`
		History []struct {
			State string `json:"state"`
		} `json:"history"`
		Capabilities struct {
			Enabled []string `json:"enabledCapabilities"`
			Known   []string `json:"knownCapabilities"`
		} `json:"capabilities"`
	} `json:"status"`
}

// unmet prefers the conditions whose messages say why.
func (v clusterVersion) unmet() string {
	cs := v.Status.Conditions
	if cs.holds("Failing") {
		return cs.find("Failing").String()
	}
	return cmp.Or(cs.unmet("Progressing=False"), cs.unmet("Available=True", "Failing=False"))
}

func (v clusterVersion) withoutConsole() bool {
	c := v.Status.Capabilities
	return slices.Contains(c.Known, "Console") && !slices.Contains(c.Enabled, "Console")
}

type operator struct {
	Meta   `json:"metadata"`
	Status struct {
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

type scheduler struct {
	Meta `json:"metadata"`
	Spec struct {
		MastersSchedulable bool `json:"mastersSchedulable"`
	} `json:"spec"`
}

type network struct {
	Status struct {
		Type string `json:"networkType"`
	} `json:"status"`
}

type ingressController struct {
	Spec struct {
		Replicas *int `json:"replicas"`
	} `json:"spec"`
	Status struct {
		Available  int        `json:"availableReplicas"`
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

type pool struct {
	Meta   `json:"metadata"`
	Status struct {
		Machines int `json:"machineCount"`
		Ready    int `json:"readyMachineCount"`
		Degraded int `json:"degradedMachineCount"`
	} `json:"status"`
}

type route struct {
	Status struct {
		Ingress []struct {
			Host       string     `json:"host"`
			Conditions conditions `json:"conditions"`
		} `json:"ingress"`
	} `json:"status"`
}

// admittedHost is empty until a router has taken the route.
func (r route) admittedHost() string {
	for _, ingress := range r.Status.Ingress {
		if ingress.Conditions.holds("Admitted") {
			return ingress.Host
		}
	}
	return ""
}
