//go:build real

package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/lab/loopback"
)

func linkOf(t *testing.T, site *loopback.Site) string {
	t.Helper()
	signIn, err := site.Admin.SignIn(t.Context())
	must(t, err)
	return signIn.Link
}

func fragmentOf(link string) string {
	_, fragment, _ := strings.Cut(link, "#")
	return "#" + fragment
}

// hidesTheToken looks at the address bar, the tab's history, and all that outlasts the tab.
func (b *tab) hidesTheToken() {
	b.t.Helper()
	b.until("!location.href.includes('token')")
	history, err := chromedp.Call(b.ctx, page.GetNavigationHistory, struct{}{})
	must(b.t, err)
	for _, entry := range history.Entries {
		if strings.Contains(entry.URL, "token") {
			b.t.Errorf("the history has %s", entry.URL)
		}
	}
	if b.sent("token=") > 0 || eval[bool](b, "document.cookie != '' || localStorage.length > 0") {
		b.t.Error("the token was sent in a URL, or outlasts the tab")
	}
}

func TestTheLinkSignsIn(t *testing.T) {
	site := started(t)
	m := site.NewMachine()
	m.Discover()
	b := openAsIs(t, site, fragmentOf(linkOf(t, site)))
	b.shows(rowOf(m), "discovered")
	b.hidesTheToken()

	// Neither a link with a wrong token nor a restart signs the tab out.
	b.visit("#token=the-token-of-another-site")
	b.shows("#link-fault", "refused that token", "bootd dashboard")
	b.expected = []string{"net::ERR_"}
	site.Start()
	b.do(chromedp.Reload())
	b.choose(rowOf(m) + " a")
	b.lacks("#sign-in button")
	b.choose(action("rediscover"))
	b.choose("dialog .primary")
	b.shows("[role=status]", "boots discovery next")
}

func TestSigningInLosesNothingThatWasTyped(t *testing.T) {
	for name, signIn := range map[string]func(b *tab, link string){
		"the link is pasted": func(b *tab, link string) {
			b.press("a-wrong-token", kb.Enter)
			b.shows("dialog [role=alert]", "refused that token")
			b.retype(link + kb.Enter)
		},
		"the link is opened in this tab": func(b *tab, link string) { b.visit(fragmentOf(link)) },
		"the link is opened in another tab": func(b *tab, link string) {
			openAsIs(b.t, b.site, fragmentOf(link)).shows("h1", "Hosts")
			_, err := chromedp.Call(b.ctx, page.BringToFront, struct{}{})
			must(b.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			site := started(t)
			m := site.NewMachine()
			m.Discover()
			m.Drop("role: discovery\n", boot.StateDiscovered)
			b := openAsIs(t, site, pageOf(m))
			b.expected = []string{"401"}
			b.shows("[aria-label=Disks] tr", "vda")
			b.shows("#sign-in button", "Sign in")
			b.openForm(action("assign"))
			b.tabTo("[name=hostname]")
			b.press("typed-before", kb.Enter)
			b.shows("dialog", "Sign in to make changes", "sudo bootd dashboard")
			b.shows("#token:focus")

			signIn(b, linkOf(t, site))
			b.lacks("#token")
			b.lacks("#sign-in button")
			b.hidesTheToken()
			b.shows("dialog [role=alert]", "Nothing was changed")
			if m.Detail().Hostname == "typed-before" {
				t.Fatal("the change was made without being asked for again")
			}
			b.choose("dialog .primary")
			b.shows(".title", "typed-before")
		})
	}
}

func TestTheOperatorsTokenIsAskedForOnce(t *testing.T) {
	const token = "a+token&of#enough=length"
	site := loopback.NewSite(t)
	t.Setenv("BOOTD_ADMIN_TOKEN", token)
	site.Start()
	m := site.NewMachine()
	m.Discover()

	b := openAsIs(t, site, pageOf(m))
	b.expected = []string{"401"}
	b.shows("#token:focus")
	b.press("a-wrong-token", kb.Enter)
	b.shows("[role=alert]", "refused that token")
	b.press(token, kb.Enter)
	b.shows(".title", m.MAC.String(), "discovered")

	b.do(chromedp.Reload())
	b.shows(".title", "discovered")
	m.Drop("role: worker\nhostname: w0\n", boot.StatePending)
	b.shows(".title", "w0", "pending")
	b.hidesTheToken()

	openAsIs(t, site, fragmentOf(linkOf(t, site))).shows(rowOf(m), "pending")
}
