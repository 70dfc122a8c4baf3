//go:build real

package okd_test

import (
	"strings"

	"github.com/bootd/bootd/lab"
	"github.com/bootd/bootd/lab/image"
)

// addVirtualWorker installs a QEMU machine as worker1. Its own Ignition fetches
// its config from api-int, and a real kubelet joins with the kubeconfig in it.
// The simulated worker0 must have joined.
func (r *rig) addVirtualWorker() {
	kubelet, err := images.Kubelet(r.ctx)
	r.must(err)
	// This machine stays off, and only lends its MAC and its profile.
	host := r.machine("{role: worker, hostname: worker1, ip: 198.18.0.22}")
	vm, err := r.rack.Lab.Machine(lab.Hardware{
		Firmware: lab.BIOS, Serial: "LAB-0001", CPUs: 1, MemoryMiB: 2048,
		NICs:  []lab.NIC{{MAC: host.MAC.String(), Network: r.rack.Network}},
		Disks: []lab.Disk{{Serial: "DISK-1", SizeBytes: 120 << 30, Boot: true}, {Serial: image.KubeletSerial, Image: kubelet}},
	})
	r.must(err)
	r.must(vm.PowerOn())
	defer vm.PowerOff()
	booted, err := vm.Console.Expect(r.ctx, `booted from disk: .* motd="(.*)"`)
	r.must(err)
	r.step(booted[0])
	equal(r, "what it got from the machine config server", booted[1], "pool worker")

	_, err = vm.Console.Expect(r.ctx, `Successfully registered node.* node="worker1"`)
	r.must(err)
	r.step("the kubelet has registered")
	r.must(r.rack.MarkWorker(r.ctx, "worker1"))
	r.await("joined", host)
	r.eventually("the kubelet's serving certificate", func() bool {
		r.must(r.rack.Lab.Fault())
		return r.rack.DialKubelet(r.ctx, "198.18.0.22") == nil
	})
	r.step("it has joined, and serves with its certificate")
	r.checkRealCSRs()

	r.eventually("the pod network's container", r.virtualWorkerRunsContainer)
	matches(r, "the nodes", r.cleanReport(), `\nworker1 joined \[worker\] \[198.18.0.22\]$`)
	r.step("it runs a container, and the report is clean")
	r.removeVirtualWorker(vm)
}

func (r *rig) virtualWorkerRunsContainer() bool {
	r.must(r.rack.Lab.Fault())
	runs, err := r.rack.RunsContainer(r.ctx, "worker1")
	r.must(err)
	return runs
}

// removeVirtualWorker drains a pod that only the real kubelet can end. The guest has
// no sshd, so that kubelet runs on.
func (r *rig) removeVirtualWorker(vm *lab.Machine) {
	r.step(r.run("remove worker1 --yes"))
	equal(r, "its container runs after the drain", r.virtualWorkerRunsContainer(), false)
	_, err := vm.Console.Expect(r.ctx, `Unable to update node status`)
	r.must(err)
	matches(r, "the nodes", r.cleanReport(), `\nworker0 joined \[worker\] \[198.18.0.21\]$`)
	r.step("its kubelet has missed its Node, and has not made another")
}

// checkRealCSRs wants bootd's approval on both of the real kubelet's requests,
// and the simulated kubelet to have asked for the same.
func (r *rig) checkRealCSRs() {
	describe := func(node string) string {
		lines, err := r.rack.DescribeCSRs(r.ctx, node)
		r.must(err)
		return strings.Join(lines, "\n")
	}
	requests := describe("worker1")
	r.Log(requests)
	matches(r, "the real kubelet's requests", requests,
		`^kubernetes.io/kube-apiserver-client-kubelet .* Approved by BootdApprove\nkubernetes.io/kubelet-serving .* Approved by BootdApprove$`)
	renamed := strings.NewReplacer("worker0", "worker1", "198.18.0.21", "198.18.0.22").Replace(describe("worker0"))
	equal(r, "the simulated kubelet's requests", renamed, requests)
}
