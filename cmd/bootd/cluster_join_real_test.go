//go:build real

package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/lab/kube"
	"github.com/bootd/bootd/lab/loopback"
)

func definition(group, kind, scope string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]ss.%[1]s},
		spec: {group: %[1]s, scope: %[4]s, names: {plural: %[3]ss, kind: %[2]s}, versions: [{name: v1, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group, kind, strings.ToLower(kind), scope)
}

func operatorStatus(name, degraded string, since time.Time) string {
	return fmt.Sprintf(`{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: %s}, status: {conditions: [{type: Available, status: 'True'},
		{type: Degraded, status: '%s', reason: Broken}, {type: Progressing, status: 'False', lastTransitionTime: '%s'}]}}`, name, degraded, since.Format(time.RFC3339))
}

func TestJoiningAndTheReportAgainstARealAPIServer(t *testing.T) {
	sh, site := serving(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	shows := func(command, text string) {
		t.Helper()
		site.Eventually(command+" shows "+text, func() bool {
			_, stdout, _ := sh.run(strings.Fields(command)...)
			return strings.Contains(stdout, text)
		})
	}
	var posts sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts.Store(string(body), true)
	}))
	defer receiver.Close()
	posted := func(text string) {
		t.Helper()
		site.Eventually("a post has "+text, func() bool {
			site.Skip(100 * time.Millisecond)
			for body := range posts.Range {
				if strings.Contains(body.(string), text) {
					return true
				}
			}
			return false
		})
	}
	configure := func(approve bool) {
		site.Write("bootd.yaml", fmt.Sprintf("interface: lo\ndhcp: {mode: off}\nnetwork: {gateway: 127.0.0.254}\ndiscovery: {image: kickstart}\n"+
			"cluster: {name: okd, base_domain: bootd.invalid, approve_csrs: %t}\nnotify: [{url: '%s'}]\n", approve, receiver.URL))
		site.Start()
	}
	address := site.TFTP.Addr().String()
	api := kube.New(t, address)
	client := func(user string, groups ...string) *dynamic.DynamicClient {
		config, err := clientcmd.RESTConfigFromKubeConfig([]byte(api.Kubeconfig(address)))
		must(err)
		config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
		return dynamic.NewForConfigOrDie(config)
	}
	has := func(group, resource, name string, texts ...string) bool {
		object, err := client("").Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}).Get(t.Context(), name, metav1.GetOptions{})
		must(err)
		object.SetManagedFields(nil)
		for _, text := range texts {
			if !strings.Contains(fmt.Sprint(object.Object), text) {
				return false
			}
		}
		return true
	}
	approved := func(name string) bool {
		return has("certificates.k8s.io", "certificatesigningrequests", name, "type:Approved")
	}
	request := func(name string, as *dynamic.DynamicClient, signer, usage string, ips ...net.IP) {
		_, key, _ := ed25519.GenerateKey(nil)
		der, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{
			Subject: pkix.Name{CommonName: "system:node:w0", Organization: []string{"system:nodes"}}, IPAddresses: ips,
		}, key)
		must(err)
		body := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
		site.Eventually("the API takes "+name, func() bool {
			return kube.Apply(t.Context(), as, fmt.Sprintf(`{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: %s},
				spec: {signerName: kubernetes.io/%s, usages: [digital signature, %s], request: %s}}`, name, signer, usage, body)) == nil
		})
	}

	configure(false)
	site.Write("cluster/auth/kubeconfig", api.Kubeconfig(kube.Name))
	api.Start()
	api.Apply(strings.Replace(bootstrapMap, "STATUS", "complete", 1))
	sh.ok("cluster wait bootstrap-complete --no-gather --timeout 1m")
	w0 := site.NewMachine()
	w0.Drop("role: worker\nhostname: w0\nip: "+w0.Address.String()+"\nlabels: {pool: gpu}\ntaints: ['gpu=yes:NoSchedule']\n", boot.StatePending)
	w0.Install()

	api.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: requester},
		rules: [{apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [create, patch]}]}`)
	api.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: requester},
		roleRef: {kind: ClusterRole, name: requester}, subjects: [{kind: Group, name: 'system:authenticated'}]}`)
	request("client", client("system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"), "kube-apiserver-client-kubelet", "client auth")
	shows("cluster status", "approve_csrs")
	sh.fails("cluster wait install-complete --no-gather --timeout 1ms", "w0 is installed, and not a node", "CSR client is pending", "last step")
	if approved("client") {
		t.Fatal("approved while that is off")
	}
	configure(true)
	site.Eventually("the client CSR is approved", func() bool { return approved("client") })

	api.Stop()
	api.Start()
	kubelet := client("system:node:w0", "system:nodes")
	request("wrong", kubelet, "kubelet-serving", "server auth", w0.Address.AsSlice(), net.IPv4(198, 18, 0, 9))
	request("serving", kubelet, "kubelet-serving", "server auth", w0.Address.AsSlice())
	site.Eventually("the serving CSR is approved", func() bool { return approved("serving") })
	shows("cluster status", "the address 198.18.0.9 is not that of w0")
	if approved("wrong") {
		t.Error("approved another host's address")
	}

	api.Apply(`{apiVersion: v1, kind: Node, metadata: {name: w0, labels: {theirs: kept}, annotations: {machineconfiguration.openshift.io/state: Done}},
		spec: {taints: [{key: theirs, effect: NoExecute}]}}`)
	site.Eventually("the node is tainted", func() bool { return has("", "nodes", "w0", "key:gpu value:yes", "key:theirs") })
	const ready = "status: {conditions: [{type: Ready, status: 'True'}]}"
	must(kube.Apply(t.Context(), client(""), "{apiVersion: v1, kind: Node, metadata: {name: w0}, "+ready+"}", "status"))
	w0.Await(boot.StateJoined, "")
	site.Eventually("the node is labelled", func() bool { return has("", "nodes", "w0", "pool:gpu", "theirs:kept") })

	router := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "Healthcheck requested") }))
	must(router.Listener.Close())
	var err error
	router.Listener, err = net.Listen("tcp", address+":443")
	must(err)
	router.StartTLS()
	defer router.Close()
	for _, name := range []string{"ovn-kubernetes", "ingress-operator", "ingress-canary", "console", "config-managed"} {
		api.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: openshift-" + name + "}}")
	}
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: ovnkube, namespace: openshift-ovn-kubernetes}, "
	const route = "{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: %[1]s, namespace: %[2]s}, status: {ingress: [{host: %[1]s.example.com, conditions: [{type: Admitted, status: 'True'}]}]}}"
	for _, manifest := range []string{
		definition("config.openshift.io", "ClusterVersion", "Cluster"), definition("config.openshift.io", "ClusterOperator", "Cluster"),
		definition("machineconfiguration.openshift.io", "MachineConfigPool", "Cluster"),
		definition("operator.openshift.io", "IngressController", "Namespaced"), definition("route.openshift.io", "Route", "Namespaced"),
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: openshift-ovn-kubernetes}}",
		pod + "spec: {containers: [{name: c, image: i}]}}",
		operatorStatus("network", "False", time.Now().Add(time.Hour)),
		"{apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool, metadata: {name: worker}, status: {machineCount: 1, readyMachineCount: 1}}",
		`{apiVersion: operator.openshift.io/v1, kind: IngressController, metadata: {name: default, namespace: openshift-ingress-operator},
			status: {availableReplicas: 1, conditions: [{type: Available, status: 'True'}, {type: CanaryChecksSucceeding, status: 'True'}]}}`,
		fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: default-ingress-cert, namespace: openshift-config-managed}, data: {ca-bundle.crt: %q}}",
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: router.Certificate().Raw})),
		fmt.Sprintf(route, "canary", "openshift-ingress-canary"), fmt.Sprintf(route, "console", "openshift-console"),
		`{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {desired: {version: 4.19.0}, history: [{state: Completed}],
			conditions: [{type: Available, status: 'True'}, {type: Failing, status: 'False'}, {type: Progressing, status: 'False'}]}}`,
	} {
		api.Apply(manifest)
	}
	must(kube.Apply(t.Context(), client(""), pod+ready+"}", "status"))
	shows("cluster status --json", `"step": "operators"`)
	api.Apply(operatorStatus("network", "False", time.Now().Add(-time.Minute)))
	sh.ok("cluster wait install-complete --no-gather --timeout 1m")
	if hosts := sh.takeHosts(); len(hosts) != 1 || hosts[0].State != boot.StateJoined {
		t.Errorf("hosts.json has %v", hosts)
	}

	shows("cluster status --json", `"healthy": true`)
	site.Eventually("the last phase ends by itself", func() bool { return strings.Count(sh.ok("cluster status --json"), `"done"`) == 6 })
	sh.ok("cluster status", "Health: healthy", "Version: 4.19.0", "Console: https://console.example.com", "API: https://"+kube.Name)
	posted("the cluster okd has finished the phase report")
	scraped := func(texts ...string) {
		t.Helper()
		resp, err := http.Get(site.AdminURL + "/metrics")
		must(err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		must(err)
		sh.has(string(body), texts...)
	}
	scraped("bootd_cluster_healthy 1", `bootd_cluster_check{check="nodes",state="passed"} 1`, "bootd_cluster_checked_timestamp_seconds ",
		"bootd_cluster_pending_csrs 1", `bootd_balancer_backends{port="80",state="down"} 1`)

	const silent = "status: {conditions: [{type: Ready, status: Unknown, message: Kubelet stopped posting, lastTransitionTime: '2026-05-01T12:00:00Z'}]}"
	must(kube.Apply(t.Context(), client(""), "{apiVersion: v1, kind: Node, metadata: {name: w0}, "+silent+"}", "status"))
	w0.Await(boot.StateInstalled, "not been Ready since 2026-05-01 12:00:00 UTC (Ready=Unknown: Kubelet stopped posting)")
	shows("cluster status", "nodes  FAILED")
	shows("events w0", "its node is no longer Ready")
	must(kube.Apply(t.Context(), client(""), "{apiVersion: v1, kind: Node, metadata: {name: w0}, "+ready+"}", "status"))
	shows("events w0", "its node is Ready again")
	shows("cluster status", "Health: healthy")

	t.Log(sh.ok("cluster report", "4.19.0: healthy", "https://console.example.com answers"))
	if text := sh.ok("cluster report --json", `"schema_version": 1`, w0.MAC.String()); strings.Contains(text, loopback.RoleSecret) {
		t.Error("the report has a secret")
	}
	api.Apply(operatorStatus("dns", "True", time.Now()))
	site.Skip(30 * time.Second)
	shows("cluster status", "dns: Degraded=True")
	sh.fails("cluster report", "checks: operators\n")
	api.Apply(operatorStatus("dns", "False", time.Now()))
	router.Close()
	sh.fails("cluster report", "checks: canary\n")

	api.Stop()
	shows("cluster status", "api  FAILED")
	sh.fails("cluster report", "checks: api\n")
	w0.Await(boot.StateJoined, "may not be Ready")
	t.Log(sh.ok("cluster status", "NOT healthy", "joined, when last seen", "cannot be read"))
	posted("the cluster okd is NOT healthy; api fails")
	scraped("bootd_cluster_healthy 0", `bootd_cluster_check{check="api",state="failed"} 1`)
	site.Start()
	sh.ok("cluster status --json", `"healthy": false`, `"pending_csrs_unreadable": true`)
	if text := sh.ok("cluster status --json", `"install_complete": true`, `"phase": "report"`); strings.Count(text, `"done"`) != 6 {
		t.Errorf("a restart lost a phase: %s", text)
	}
}
