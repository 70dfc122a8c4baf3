package timeline

import "time"

// symptom is a way to be stuck, and how long it takes to be sure.
type symptom struct {
	wait              time.Duration
	step, cause, cure string
}

var (
	noAddress = symptom{45 * time.Second, "offered a boot file and took no address",
		"the offer does not reach it, it prefers another server's, or in proxy mode no DHCP server answers",
		"check DHCP snooping on the switch, and the other DHCP servers on the VLAN"}
	noLoaderRequest = symptom{45 * time.Second, "offered a boot file and never fetched the loader",
		"a firewall drops TFTP or PXE, a small MTU drops its blocks, or another PXE server answered",
		"open UDP 69 and 4011 and bootd's replies from other ports, or lower `tftp.max_block_size`"}
	silentLoader = symptom{time.Minute, "fetched the loader and went silent",
		"Secure Boot refused it, the switch port stopped forwarding when the link was reset, or iPXE has no driver for the NIC",
		"set `secure_boot: true`, turn on portfast and LACP fallback, or name another `loader`"}
	silentShim = symptom{time.Minute, "fetched the signed loader and went silent",
		"the firmware does not trust this shim, the shim does not trust this GRUB, or GRUB asks another server for its config",
		"import a current shim and GRUB of one distribution; in proxy mode, set the DHCP server's next-server to bootd"}
	loaderLoop = symptom{0, "fetches the loader in a loop",
		"Secure Boot refuses it, it fails on this NIC, or another DHCP server keeps naming it",
		"set `secure_boot: true`, name another `loader`, or make that server give iPXE the URL /boot.ipxe"}
	noScriptRequest = symptom{45 * time.Second, "iPXE never fetched its script",
		"a firewall or a missing route keeps it from bootd's HTTP port",
		"open `http.port` to the VLAN, and check the gateway of a relayed subnet"}
	noKernel = symptom{time.Minute, "got the script and no kernel",
		"the download breaks off, as with an MTU mismatch, or the loader cannot fetch it",
		"check the MTU along the path, and look at the machine's console"}
	noRootfs = symptom{2 * time.Minute, "got the kernel and no rootfs",
		"the kernel did not start, has no driver for the NIC, got no address, or ran out of memory",
		"look at the machine's console; it needs 4 GiB, and with Secure Boot a kernel that the shim trusts"}
	noAgent = symptom{2 * time.Minute, "got its whole image and no agent spoke",
		"the system did not start, has no driver for the NIC, or got no address",
		"look at the machine's console; if the built-in image lacks a driver, run `bootd assets fetch centos`"}
	bootLoop = symptom{0, "starts its kernel in a loop",
		"the kernel panics, or the guard fails before it can ask",
		"look at the machine's console"}
	switchedOff = symptom{15 * time.Second, "left discovery before it could be restarted",
		"it is switched off, or off the network",
		"start it from the network, or run `bootd power on`"}
	unreachableAgent = symptom{30 * time.Second, "booted and the agent cannot be reached",
		"a firewall or NAT keeps bootd from port 8080 of the machine",
		"allow TCP from bootd to that port; `bootd show` has the error"}
	noNetworkBoot = symptom{15 * time.Minute, "restarted and never asked to boot",
		"a disk comes before the network in its boot order, or it hangs in its firmware",
		"put the network first in its boot order"}
	silentBootstrap = symptom{5 * time.Minute, "went silent while it bootstrapped",
		"it ran out of memory, or lost power or its network",
		"look at the machine's console, and restart it; its disks are unchanged"}
	noResult = symptom{30 * time.Minute, "got the go-ahead and sent no result",
		"the write hangs, or the machine lost power or its network",
		"look at the machine's console, and restart it"}
	silentErase = symptom{0, "went silent while it erased",
		"it lost power or its network",
		"look at the machine's console; if it is no longer erasing, start it from the network and erase it again"}
	backToPXE = symptom{0, "installed and keeps coming back to PXE",
		"the firmware does not start the disk: it is not in the boot order, or has been wiped or replaced",
		"put the install disk right after the network in the boot order; if the install is gone, run `bootd reinstall`"}
	// These three are bootd's own doing, and their entries give cause and cure.
	refusals = map[Kind]string{
		KindNoLease:  "got no address",
		KindNoLoader: "got no boot file",
		KindNoScript: "got no script",
	}
)
