package export

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"github.com/bootd/bootd/boot"
)

type keaServer struct {
	Interfaces    map[string][]string `json:"interfaces-config,omitempty"`
	Authoritative bool                `json:"authoritative,omitempty"`
	ValidLifetime int                 `json:"valid-lifetime,omitempty"`
	// Leases go by MAC, and a host's NICs share its address, so both are false.
	MatchClientID bool            `json:"match-client-id"`
	UniqueIPs     bool            `json:"ip-reservations-unique"`
	NextServer    netip.Addr      `json:"next-server,omitzero"`
	Definitions   []keaDefinition `json:"option-def,omitempty"`
	Classes       []keaClass      `json:"client-classes,omitempty"`
	Subnets       []keaSubnet     `json:"subnet4"`
}

type keaDefinition struct {
	Name        string `json:"name"`
	Code        int    `json:"code"`
	Type        string `json:"type"`
	Space       string `json:"space"`
	Encapsulate string `json:"encapsulate,omitempty"`
}

type keaClass struct {
	Name    string      `json:"name"`
	Test    string      `json:"test"`
	File    string      `json:"boot-file-name,omitempty"`
	Options []keaOption `json:"option-data,omitempty"`
}

type keaSubnet struct {
	ID           uint32           `json:"id"`
	Subnet       netip.Prefix     `json:"subnet"`
	Pools        []keaPool        `json:"pools,omitempty"`
	Options      []keaOption      `json:"option-data,omitempty"`
	Reservations []keaReservation `json:"reservations,omitempty"`
}

type keaPool struct {
	Pool string `json:"pool"`
}

type keaOption struct {
	Name       string `json:"name"`
	Data       string `json:"data"`
	AlwaysSend bool   `json:"always-send,omitempty"`
}

type keaReservation struct {
	MAC      boot.MAC    `json:"hw-address"`
	IP       netip.Addr  `json:"ip-address"`
	Hostname string      `json:"hostname,omitempty"`
	Options  []keaOption `json:"option-data,omitempty"`
}

// kea writes no comment, so that JSON tools can merge the file into another.
func (e *exporter) kea() error {
	plan, err := e.planDHCP()
	if err != nil {
		return err
	}
	var server keaServer
	if plan.whole {
		server = keaServer{
			Interfaces: map[string][]string{"interfaces": {"*"}}, Authoritative: true, ValidLifetime: e.leaseSeconds(),
			Definitions: []keaDefinition{{Name: "ipxe-options", Code: 175, Type: "empty", Space: "dhcp4", Encapsulate: "ipxe"}},
			Classes:     e.keaClasses(plan),
		}
	}
	if plan.whole || plan.nextServer {
		server.NextServer = e.Config.Address
	}
	for _, s := range plan.subnets {
		server.Subnets = append(server.Subnets, e.keaSubnet(s, plan.whole))
	}
	t := &text{}
	encoder := json.NewEncoder(t)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(map[string]keaServer{"Dhcp4": server})
	e.file("kea-dhcp4.conf", t)
	return err
}

func (e *exporter) keaSubnet(s subnet, whole bool) keaSubnet {
	// Kea's leases name their subnet by ID, so it must outlast a change in the list.
	k := keaSubnet{ID: binary.BigEndian.Uint32(s.CIDR.Addr().AsSlice()), Subnet: s.CIDR}
	for _, h := range s.reserved {
		if len(h.MACs) > 1 {
			e.note("Kea keeps a host's address for the NIC that leased it first, so have each machine boot and run on one NIC")
		}
		var options []keaOption
		if domain := e.ownDomain(h); domain != "" {
			options = []keaOption{{Name: "domain-name", Data: domain}}
		}
		for _, mac := range h.MACs {
			k.Reservations = append(k.Reservations, keaReservation{mac, h.IP, h.Hostname, options})
		}
	}
	if !whole {
		return k
	}
	for _, pool := range e.pools(s) {
		k.Pools = append(k.Pools, keaPool{pool.String()})
	}
	for _, option := range e.settings(s) {
		k.Options = append(k.Options, keaOption{Name: option.name, Data: option.value})
	}
	return k
}

// keaClasses gives classes of which a client is in at most one with a file.
func (e *exporter) keaClasses(plan dhcpPlan) []keaClass {
	classes := []keaClass{{
		Name: "bootd-script", File: e.Script,
		Test: fmt.Sprintf("option[77].hex == '%s' or (option[175].option[%d].exists and "+
			"((option[175].option[%d].exists and option[93].hex == 0x0000) or option[175].option[%d].exists))", loaderClass, ipxeHTTP, ipxeBzImage, ipxeEFI),
	}}
	const firmware = "not member('bootd-script')"
	others := firmware
	for _, x := range plan.exceptions {
		tests := make([]string, len(x.macs))
		for i, mac := range x.macs {
			tests[i] = fmt.Sprintf("pkt4.mac == 0x%x", mac[:])
		}
		classes = append(classes, keaClass{Name: x.name, Test: strings.Join(tests, " or ")})
		classes = append(classes, e.keaLoaders(x.name, firmware+" and member('"+x.name+"')", x.loaders)...)
		others += " and not member('" + x.name + "')"
	}
	return append(classes, e.keaLoaders("bootd", others, e.Loaders)...)
}

func (e *exporter) keaLoaders(name, test string, loaders []Loader) (classes []keaClass) {
	for _, l := range e.offered(loaders) {
		class := keaClass{Name: fmt.Sprint(name, "-arch", l.ArchCode), Test: fmt.Sprintf("%s and option[93].hex == 0x%04x", test, l.ArchCode), File: l.File}
		if l.HTTP {
			class.Options = []keaOption{{Name: "vendor-class-identifier", Data: "HTTPClient", AlwaysSend: true}}
		}
		classes = append(classes, class)
	}
	return classes
}
