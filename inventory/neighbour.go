package inventory

import (
	"net"
	"strings"
)

// PortName gives the port as a person knows it. Junos sends its SNMP index as the
// port's ID unless port-id-subtype is set, and lldpd sends a MAC. The name, or what
// the switch's operator has called the port, is then in the description (IEEE
// 802.1AB, 8.5.5).
func (n Neighbour) PortName() string {
	_, err := net.ParseMAC(n.Port)
	isMAC, isIndex := err == nil, strings.Trim(n.Port, "0123456789") == ""
	if (isMAC || isIndex) && n.PortDescription != "" {
		return n.PortDescription
	}
	return n.Port
}
