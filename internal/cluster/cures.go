package cluster

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// cures says where to start when a check fails or warns, by the check's name.
var cures = map[string]string{
	"api":                  "see that most of the control-plane machines are on and can be reached; `bootd cluster gather` collects their logs",
	"nodes":                "`bootd hosts` has each host's reason, and `oc describe nodes` the cluster's view",
	"network":              "look at `oc describe clusteroperator network` and `oc get pods -n openshift-ovn-kubernetes -o wide`",
	"machine-config-pools": "wait if an update is rolling out; otherwise `oc describe machineconfigpool` names the node and its fault",
	"ingress":              "`oc get pods -n openshift-ingress -o wide` shows the routers, and each needs a schedulable node of its own",
	"canary":               "see that port 443 of the ingress address leads to the routers, and look at `oc get pods -n openshift-ingress-canary`",
	"console":              "look at `oc get pods -n openshift-console` and `oc describe clusteroperator console`",
	"operators":            "wait if an update is rolling out; otherwise `oc get clusteroperators` says what each operator lacks",
	"cluster-version":      "`oc adm upgrade` says how far the rollout is, and what holds it up",
	"etcd":                 "switch on the control-plane machine whose member is missing, or `bootd replace` it if it is dead; until then take no other one down",
	"independence":         "nothing, unless the cluster must outlive this box; each finding says how",
}

// unsureCure is for the check of etcd, which alone can lack what it needs to judge by.
const unsureCure = "let this box reach port 2379 of each control-plane node, which bootd also needs before it takes one down"

func nodeCure(node *corev1.Node) string {
	cure := fmt.Sprintf("`bootd hosts` has the host's reason, and `oc describe node %s` the cluster's view", node.Name)
	if node.Spec.Unschedulable {
		cure += fmt.Sprintf("; `oc adm uncordon %s` ends its cordon", node.Name)
	}
	return cure
}

func operatorCure(name string) string {
	return fmt.Sprintf("wait if an update is rolling out; otherwise `oc describe clusteroperator %s` says what the operator lacks", name)
}
