package export

import (
	"fmt"
	"regexp"
)

// macsPerLine keeps a line within dnsmasq's 1,024 bytes.
const macsPerLine = 40

// oddName matches what dhcp-host would take for a lease time or a keyword, or
// cut short at a dot.
var oddName = regexp.MustCompile(`^(\d+[smhdw]?|infinite|ignore)$|\.`)

func (e *exporter) dnsmasq() error {
	plan, err := e.planDHCP()
	if err != nil {
		return err
	}
	t := newText("#", "dnsmasq")
	if plan.whole {
		t.line("dhcp-authoritative")
		t.line("# Firmware, iPXE and Linux each send another client identifier.\ndhcp-ignore-clid")
	}
	for i, s := range plan.subnets {
		t.line("\n# %s", s.CIDR)
		if plan.whole {
			e.dnsmasqSubnet(t, s, fmt.Sprint("bootd-net", i+1))
		}
		for _, h := range s.reserved {
			e.dnsmasqHost(t, h)
		}
	}
	if plan.whole {
		e.dnsmasqBoot(t, plan)
	} else if plan.nextServer {
		t.line("\n# A signed GRUB asks this server for its config.\ndhcp-boot=,,%s", e.Config.Address)
	}
	e.file("bootd.conf", t)
	return nil
}

func (e *exporter) dnsmasqSubnet(t *text, s subnet, tag string) {
	pools := e.pools(s)
	for _, pool := range pools {
		t.line("dhcp-range=set:%s,%s,%s,%s,%d", tag, pool.First, pool.Last, s.mask(), e.leaseSeconds())
	}
	if len(pools) == 0 {
		t.line("dhcp-range=set:%s,%s,static,%s,%d", tag, s.CIDR.Addr(), s.mask(), e.leaseSeconds())
	}
	for _, option := range e.settings(s) {
		t.line("dhcp-option=tag:%s,%d,%s  # %s", tag, option.code, option.quoted(), option.name)
	}
}

func (e *exporter) dnsmasqHost(t *text, h Host) {
	rest := h.IP.String()
	if oddName.MatchString(h.Hostname) {
		tag := "bootd-" + h.MACs[0].Dashes()
		t.line(`dhcp-option=tag:%s,12,"%s"  # host-name`, tag, h.Hostname)
		rest = "set:" + tag + "," + rest
	} else if h.Hostname != "" {
		rest += "," + h.Hostname
	}
	if domain := e.ownDomain(h); domain != "" {
		tag := "bootd-domain-" + h.MACs[0].Dashes()
		t.line(`dhcp-option=tag:%s,%d,"%s"  # domain-name`, tag, domainOption, domain)
		rest = "set:" + tag + "," + rest
	}
	// dnsmasq refuses an address on two lines.
	macs := h.MACs[:min(len(h.MACs), macsPerLine)]
	if len(macs) < len(h.MACs) {
		e.note("only %d NICs of %s have its reservation, as a line holds no more", len(macs), macs[0])
	}
	t.line("dhcp-host=%s,id:*,%s", join(macs, ","), rest)
}

func (e *exporter) dnsmasqBoot(t *text, plan dhcpPlan) {
	t.line("\n# Some firmware reads the boot file only from the header.\ndhcp-no-override")
	for _, l := range e.Loaders {
		t.line("dhcp-match=set:bootd-arch%d,option:client-arch,%[1]d", l.ArchCode)
	}
	t.line("\n# bootd's loader gets the script, and so does any iPXE that can fetch and start Linux.")
	t.line("dhcp-userclass=set:bootd-script,%s", loaderClass)
	t.line("dhcp-match=set:bootd-http,175,%d\ndhcp-match=set:bootd-bzimage,175,%d\ndhcp-match=set:bootd-efi,175,%d", ipxeHTTP, ipxeBzImage, ipxeEFI)
	t.line("tag-if=set:bootd-script,tag:bootd-http,tag:bootd-bzimage,tag:bootd-arch0")
	t.line("tag-if=set:bootd-script,tag:bootd-http,tag:bootd-efi,tag:!bootd-arch0")
	t.line("dhcp-boot=tag:bootd-script,%s,,%s", e.Script, e.Config.Address)
	others := "tag:!bootd-script"
	for _, m := range plan.exceptions {
		t.line("\n# These machines have loaders of their own.")
		for _, mac := range m.macs {
			t.line("dhcp-mac=set:%s,%s", m.name, mac)
		}
		t.line("tag-if=set:bootd-own,tag:%s", m.name)
		e.dnsmasqLoaders(t, "tag:!bootd-script,tag:"+m.name, m.loaders)
		others = "tag:!bootd-script,tag:!bootd-own"
	}
	t.line("\n# Firmware gets a loader.")
	e.dnsmasqLoaders(t, others, e.Loaders)
}

func (e *exporter) dnsmasqLoaders(t *text, tags string, loaders []Loader) {
	for _, l := range e.offered(loaders) {
		t.line("dhcp-boot=%s,tag:bootd-arch%d,%s,,%s", tags, l.ArchCode, l.File, e.Config.Address)
		if l.HTTP {
			t.line("dhcp-option-force=%s,tag:bootd-arch%d,60,HTTPClient", tags, l.ArchCode)
		}
	}
}
