package inventory

import "testing"

func TestPortName(t *testing.T) {
	for n, want := range map[Neighbour]string{
		{Port: "523", PortDescription: "xe-0/0/7"}:           "xe-0/0/7",
		{Port: "90:b1:1c:f4:ac:29", PortDescription: "swp7"}: "swp7",
		{Port: "Ethernet7", PortDescription: "rack 1"}:       "Ethernet7",
		{Port: "1/7", PortDescription: "rack 1"}:             "1/7",
		{Port: "7"}:                                          "7",
	} {
		if got := n.PortName(); got != want {
			t.Errorf("%+v: got %q, want %q", n, got, want)
		}
	}
}
