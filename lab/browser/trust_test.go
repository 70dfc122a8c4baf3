//go:build real

package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
)

func TestTrustAsksAndAcceptsOnlyWhatItShowed(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Drop("role: worker\nhostname: w0\nip: "+m.Address.String()+"\n", boot.StatePending)
	m.Install()
	known := m.Detail().SSHKey
	change := func(letter string) string {
		key := admin.ShownKey{Address: m.Address, Fingerprint: "SHA256:" + strings.Repeat(letter, 43)}
		if _, err := site.Admin.ReportHostKey(t.Context(), "w0", key); err == nil {
			t.Fatal("another key passed")
		}
		return key.Fingerprint
	}
	b := open(t, site, pageOf(m))
	b.shows(".overview", known)
	b.lacks(action("trust"))

	first := change("A")
	b.shows(".notices", first, "choose Trust")
	b.choose(action("trust"))
	b.shows("dialog", "SSH host key", known, first)
	second := change("B")
	b.shows("main", second)
	b.expected = []string{"409"}
	b.choose("dialog .destroy")
	b.shows("dialog [role=alert]", "has changed again")
	b.press(kb.Escape)
	b.lacks("dialog")
	if got := m.Detail().SSHKey; got != known {
		t.Fatalf("%s was trusted", got)
	}

	b.choose(action("trust"))
	b.shows("dialog", known, second)
	b.choose("dialog .destroy")
	b.shows("[role=status]", "trusted")
	b.shows(".overview", second)
	b.lacks(action("trust"))
}
