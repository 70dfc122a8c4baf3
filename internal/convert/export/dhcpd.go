package export

func (e *exporter) dhcpd() error {
	plan, err := e.planDHCP()
	if err != nil {
		return err
	}
	t := newText("#", "dhcpd")
	if plan.whole {
		t.line("authoritative;\ndefault-lease-time %d;\nmax-lease-time %[1]d;", e.leaseSeconds())
		t.line("# Firmware, iPXE and Linux each send another client identifier.\nignore-client-uids true;")
		e.dhcpdBoot(t, plan)
	} else if plan.nextServer {
		t.line("\n# A signed GRUB asks this server for its config.\nnext-server %s;", e.Config.Address)
	}
	for _, s := range plan.subnets {
		if plan.whole {
			e.dhcpdSubnet(t, s)
		}
		for _, h := range s.reserved {
			e.dhcpdHost(t, h)
		}
	}
	e.file("dhcpd.conf", t)
	return nil
}

func (e *exporter) dhcpdSubnet(t *text, s subnet) {
	t.line("\nsubnet %s netmask %s {", s.CIDR.Addr(), s.mask())
	for _, pool := range e.pools(s) {
		t.line("  range %s %s;", pool.First, pool.Last)
	}
	for _, option := range e.settings(s) {
		t.line("  option %s %s;", option.name, option.quoted())
	}
	t.line("}")
}

func (e *exporter) dhcpdHost(t *text, h Host) {
	name := ""
	if h.Hostname != "" {
		name = ` option host-name "` + h.Hostname + `";`
	}
	if domain := e.ownDomain(h); domain != "" {
		name += ` option domain-name "` + domain + `";`
	}
	for _, mac := range h.MACs {
		t.line("host bootd-%s { hardware ethernet %s; fixed-address %s;%s }", mac.Dashes(), mac, h.IP, name)
	}
}

func (e *exporter) dhcpdBoot(t *text, plan dhcpPlan) {
	t.line("\noption client-arch code 93 = unsigned integer 16;")
	t.line("option space ipxe;\noption ipxe-options code 175 = encapsulate ipxe;")
	t.line("option ipxe.http code %d = unsigned integer 8;\noption ipxe.bzimage code %d = unsigned integer 8;\noption ipxe.efi code %d = unsigned integer 8;",
		ipxeHTTP, ipxeBzImage, ipxeEFI)
	t.line("next-server %s;", e.Config.Address)
	t.line("\n# bootd's loader gets the script, and so does any iPXE that can fetch and start Linux.\n# Firmware gets a loader.")
	e.dhcpdFiles(t, "", e.Loaders)
	for _, x := range plan.exceptions {
		t.line("\n# These machines have loaders of their own.\nclass %q {\n  match hardware;", x.name)
		e.dhcpdFiles(t, "  ", x.loaders)
		t.line("}")
		for _, mac := range x.macs {
			t.line("subclass %q 1:%s;", x.name, mac)
		}
	}
}

// dhcpdFiles ends with an empty name, so that a class does not fall back on the
// site's loaders.
func (e *exporter) dhcpdFiles(t *text, indent string, loaders []Loader) {
	t.line(`%sif ((option user-class = %q) or
%[1]s    (exists ipxe.http and (exists ipxe.efi or (exists ipxe.bzimage and (option client-arch = 00:00))))) {`, indent, loaderClass)
	t.line("%s  filename %q;", indent, e.Script)
	for _, l := range e.offered(loaders) {
		t.line("%s} elsif option client-arch = 00:%02x {\n%[1]s  filename %[3]q;", indent, l.ArchCode, l.File)
		if l.HTTP {
			t.line(`%s  option vendor-class-identifier "HTTPClient";`, indent)
		}
	}
	t.line("%s} else {\n%[1]s  filename \"\";\n%[1]s}", indent)
}
