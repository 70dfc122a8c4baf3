//go:build real

package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/lab/loopback"
)

// chromium is the one browser that all tests open their tabs in.
var chromium context.Context

func TestMain(m *testing.M) {
	if err := withChromium(m); err != nil {
		fmt.Fprintf(os.Stderr, "cannot run Chromium (lab/setup.sh installs it): %v\n", err)
		os.Exit(1)
	}
}

func withChromium(m *testing.M) error {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return err
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-lcd-text", true),
		// Chromium looks up its makers' hosts at every start.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"),
	)...)
	defer release()
	browser, quit := chromedp.NewContext(allocator)
	defer quit()
	if err := chromedp.Do(browser); err != nil {
		return err
	}
	chromium = browser
	m.Run()
	return nil
}

// tab is the dashboard, as an operator has it open. Its test fails if the page
// asks another origin for anything, or anything reaches the console.
type tab struct {
	t    *testing.T
	site *loopback.Site
	ctx  context.Context
	// looks counts the surveys, whose pictures it numbers.
	looks int

	mu       sync.Mutex
	requests []string
	console  []string
	// expected are parts of the failed requests that the test brings about.
	expected []string
}

// open gives a tab that is signed in.
func open(t *testing.T, site *loopback.Site, fragment string) *tab {
	t.Helper()
	b := openAsIs(t, site, "#token="+site.Token)
	b.until("document.querySelector('h1')")
	if fragment != "" {
		b.visit(fragment)
	}
	return b
}

func openAsIs(t *testing.T, site *loopback.Site, fragment string) *tab {
	t.Helper()
	b := &tab{t: t, site: site}
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithListener(b.hear))
	b.ctx = ctx
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText.slice(0, 4000)"))
			t.Logf("the page:\n%s", text)
		}
		closeTab()
		b.audit()
	})
	b.resize(1360, 860)
	b.do(chromedp.Navigate(b.origin() + fragment))
	return b
}

func (b *tab) origin() string { return strings.TrimSuffix(b.site.AdminURL, "/") + "/" }

func (b *tab) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.Method+" "+e.Request.URL)
	case *log.EventEntryAdded:
		if e.Entry.Level != "verbose" {
			b.console = append(b.console, e.Entry.Text+" "+e.Entry.URL)
		}
	case *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled:
		text, _ := json.Marshal(e)
		b.console = append(b.console, string(text))
	}
}

func (b *tab) audit() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.requests) == 0 {
		b.t.Error("no request was seen")
	}
	for _, request := range b.requests {
		if _, url, _ := strings.Cut(request, " "); !strings.HasPrefix(url, b.origin()) {
			b.t.Errorf("a request left the origin: %s", request)
		}
	}
	for _, message := range b.console {
		if !slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(message, part) }) {
			b.t.Errorf("on the console: %s", message)
		}
	}
}

// sent counts the requests that have some text in their method and URL.
func (b *tab) sent(part string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(b.requests), func(r string) bool { return !strings.Contains(r, part) }))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// eval gives the value of a script, whose verbs are filled in as by Sprintf.
func eval[T any](b *tab, script string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

func (b *tab) until(script string, args ...any) {
	b.t.Helper()
	b.site.Eventually(fmt.Sprintf(script, args...), func() bool { return eval[bool](b, "Boolean("+script+")", args...) })
}

// shows waits until a visible element has all of some texts.
func (b *tab) shows(selector string, texts ...string) {
	b.t.Helper()
	wanted, _ := json.Marshal(append([]string{""}, texts...))
	b.until("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && %s.every(text => e.textContent.includes(text)))", selector, wanted)
}

func (b *tab) lacks(selector string) {
	b.t.Helper()
	b.until("![...document.querySelectorAll(%q)].some(e => e.checkVisibility())", selector)
}

func (b *tab) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// retype replaces what is in the field that has the focus.
func (b *tab) retype(text string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent("a", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	b.press(kb.Backspace, text)
}

// tabTo presses Tab until the focus is on an element.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	b.shows(selector)
	for range 60 {
		if b.focusIs(selector) {
			return
		}
		b.press(kb.Tab)
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

func (b *tab) focusIs(selector string) bool {
	b.t.Helper()
	return eval[bool](b, "document.activeElement.matches(%q)", selector)
}

// choose works a button or a link by keyboard.
func (b *tab) choose(selector string) {
	b.t.Helper()
	b.tabTo(selector)
	b.press(kb.Enter)
}

// openForm works a button, and waits for its form, which may have to read from bootd first.
func (b *tab) openForm(selector string) {
	b.t.Helper()
	b.choose(selector)
	b.shows("dialog")
}

func (b *tab) visit(fragment string) {
	b.t.Helper()
	eval[string](b, "location.hash = %q", fragment)
}

func (b *tab) resize(width, height int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	must(b.t, err)
}

func rowOf(m *loopback.Machine) string { return "tr[data-mac='" + m.MAC.String() + "']" }

func pageOf(m *loopback.Machine) string { return "#/hosts/" + m.MAC.String() }

func action(name string) string { return "button[data-key=" + name + "]" }

func started(t *testing.T) *loopback.Site {
	t.Helper()
	site := loopback.NewSite(t)
	site.Start()
	return site
}
