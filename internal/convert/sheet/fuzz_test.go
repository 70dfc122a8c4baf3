package sheet

import (
	"slices"
	"testing"

	"github.com/bootd/bootd/boot"
)

func FuzzSheet(f *testing.F) {
	f.Add([]byte("mac,hostname,role,ip,disk serial\n52:54:00:aa:bb:01,CP0,master,198.18.0.11,=\"0012\"\n# a comment\n"))
	f.Add([]byte("\ufeffsep=;\r\nRack 1\r\nMAC (eth0);Rolle;Group\r\n\"5254.00aa.bb01\n525400aabb02\";cp;gpu\r\n5,25E+11;worker\r\n"))
	f.Add([]byte("mac\trole\n\"52:54:0:a:b:1\tworker\n19\" rack"))
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := parse(data)
		if err != nil {
			return
		}
		last := table.header.number
		for _, r := range table.hosts(&Report{}) {
			if r.number <= last || len(r.macs) == 0 || slices.ContainsFunc(r.macs, func(mac boot.MAC) bool { return !mac.IsUnicast() }) {
				t.Errorf("after row %d comes %+v", last, r)
			}
			last = r.number
			// Otherwise a second import would see a change.
			if again, err := r.values.Canonical(); err != nil || again != r.values {
				t.Errorf("%+v reads back as %+v, %v", r.values, again, err)
			}
		}
	})
}

func FuzzMACCell(f *testing.F) {
	for _, text := range []string{"52:54:0:a:b:1", "0x525400AABB01", "01-52-54-00-aa-bb-01", "525400\u2013aabb01", "5254 00aa bb01; 525400aabb02", "52540001"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		macs, err := parseMACs(text)
		if plain, notPlain := boot.ParseMAC(text); notPlain == nil && plain.IsUnicast() && !slices.Equal(macs, []boot.MAC{plain}) {
			t.Errorf("%q is %s elsewhere, and here %v, %v", text, plain, macs, err)
		}
		for _, mac := range macs {
			if again, err := parseMAC(mac.String()); again != mac || err != nil {
				t.Errorf("%s reads back as %s, %v", mac, again, err)
			}
		}
	})
}
