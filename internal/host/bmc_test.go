package host

import "testing"

func TestCompareBMC(t *testing.T) {
	const (
		uuid  = "e7b45c00-8909-11eb-8000-7cc255106afe"
		other = "e7b45c00-8909-11eb-8000-7cc255106b08"

		match, unknown, mismatch = "match", "unknown", "mismatch"
	)
	server := Machine{UUID: uuid, Serial: "S100", BoardSerial: "B100"}
	dell := Machine{Serial: "5Q4Q7Y1", BoardSerial: ".5Q4Q7Y1.CN7220036H04QB.01."}
	blade := Machine{UUID: uuid, Serial: "CHASSIS", BoardSerial: "B100"}
	sibling := []Machine{{UUID: other, Serial: "CHASSIS", BoardSerial: "B200"}}
	clone := []Machine{{UUID: uuid, Serial: "S200"}}
	for name, c := range map[string]struct {
		machine Machine
		shown   Controlled
		others  []Machine
		want    string
	}{
		"upper case":               {server, Controlled{UUID: "E7B45C00-8909-11EB-8000-7CC255106AFE"}, nil, match},
		"SMBIOS's byte order":      {server, Controlled{UUID: "005CB4E7-0989-EB11-8000-7CC255106AFE"}, nil, match},
		"IPMI's byte order":        {server, Controlled{UUID: "fe6a1055-c27c-0080-eb11-0989005cb4e7"}, nil, match},
		"both byte orders":         {server, Controlled{UUID: "fe6a1055-c27c-0080-11eb-8909e7b45c00"}, nil, match},
		"a reseller's serial":      {server, Controlled{UUID: uuid, Serial: "MAKER1"}, nil, match},
		"a GUID of its own":        {server, Controlled{UUID: other, BoardSerial: "b100"}, nil, match},
		"a serial alone":           {server, Controlled{Serial: " s100 "}, nil, match},
		"the board's as a serial":  {server, Controlled{Serial: "B100"}, nil, match},
		"another UUID":             {server, Controlled{UUID: other}, nil, mismatch},
		"another serial":           {server, Controlled{Serial: "S1000"}, nil, mismatch},
		"silent":                   {server, Controlled{}, nil, unknown},
		"placeholders":             {server, Controlled{UUID: "00020003-0004-0005-0006-000700080009", Serial: "0123456789", BoardSerial: "Default string"}, nil, unknown},
		"zeros":                    {server, Controlled{UUID: "00000000-0000-0000-0000-000000000000"}, nil, unknown},
		"a model in SKU":           {server, Controlled{SKU: "7X06CTO1WW"}, nil, unknown},
		"never read":               {Machine{}, Controlled{UUID: uuid, Serial: "S100"}, nil, unknown},
		"Dell by Redfish":          {Machine{Serial: "5Q4Q7Y1"}, Controlled{Serial: "CN7220036H04QB", SKU: "5Q4Q7Y1"}, nil, match},
		"Dell by IPMI":             {dell, Controlled{Serial: "5Q4Q7Y1", BoardSerial: "CN7220036H04QB"}, nil, match},
		"another Dell":             {dell, Controlled{Serial: "CN7220036H04QC", SKU: "6Q4Q7Y1"}, nil, mismatch},
		"the blade":                {blade, Controlled{UUID: uuid, Serial: "CHASSIS"}, sibling, match},
		"the next blade":           {blade, Controlled{UUID: other, Serial: "CHASSIS"}, sibling, mismatch},
		"a blade of someone else":  {blade, Controlled{UUID: other, Serial: "CHASSIS"}, nil, mismatch},
		"the next blade's board":   {blade, Controlled{Serial: "CHASSIS", BoardSerial: "B200"}, nil, mismatch},
		"only the chassis":         {blade, Controlled{Serial: "CHASSIS"}, sibling, unknown},
		"the chassis as the board": {Machine{UUID: uuid, Serial: "CHASSIS", BoardSerial: "CHASSIS"}, Controlled{UUID: other, Serial: "CHASSIS"}, nil, mismatch},
		"a cloned UUID":            {server, Controlled{UUID: uuid, Serial: "S100"}, clone, match},
		"the clone":                {server, Controlled{UUID: uuid, Serial: "S200"}, clone, mismatch},
	} {
		matched, err := c.machine.CompareBMC(c.shown, c.others)
		got := unknown
		if err != nil {
			got = mismatch
		} else if matched {
			got = match
		}
		if got != c.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, c.want)
		}
	}
}
