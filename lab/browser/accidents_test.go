//go:build real

package browser

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/lab/bmc"
)

// click presses the mouse on an element, as the nth click of a series.
func (b *tab) click(selector string, nth int) {
	b.t.Helper()
	b.shows(selector)
	at := eval[[]float64](b, "(r => [r.x + r.width / 2, r.y + r.height / 2])(document.querySelector(%q).getBoundingClientRect())", selector)
	b.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(nth)))
}

func TestADoubleClickDoesNotAnswerTheFormThatItOpens(t *testing.T) {
	site := started(t)
	first, second := site.NewMachine(), site.NewMachine()
	first.Discover()
	second.Discover()
	b := open(t, site, "")
	b.toggle(first, second)
	b.openForm(action("assign"))
	b.pick("role", "worker")
	b.click("dialog .primary", 1)
	const save = "dialog + dialog .primary"
	b.shows(save)
	eval[bool](b, "(window.submits = 0, !addEventListener('submit', () => submits++))")
	b.click(save, 2)
	if eval[int](b, "submits") > 0 {
		t.Fatal("the second click has said yes")
	}
	b.click(save, 1)
	b.shows("dialog [role=status]", "Done for 2 hosts")
}

func TestAStaleFormDoesNotCutAnInstallShort(t *testing.T) {
	site := started(t)
	m, chassis := withChassis(t, site)
	b := open(t, site, pageOf(m))
	b.openForm(".title " + action("reboot"))
	m.Write(m.BootInstaller())
	b.shows(".title .marks", "installing")
	b.choose("dialog .primary")
	b.shows("dialog [role=alert]", "Nothing was done", "Its install is under way")
	if events := chassis.Events(); len(events) > 0 {
		t.Errorf("its BMC did %v", events)
	}
}

// unhurried is a machine that stays on when it is asked to shut down.
type unhurried struct{ bmc.Recorder }

func (*unhurried) Shutdown() error { return nil }

func TestAShutdownThatHasBegunOffersNoCancel(t *testing.T) {
	site := started(t)
	chassis := &unhurried{}
	must(t, chassis.On(false))
	m := site.NewMachine()
	m.Drop("role: worker\nhostname: w0\n"+serveBMC(t, site, chassis), boot.StatePending)
	b := open(t, site, pageOf(m))
	b.more("power")
	b.pick("action", "Shut down")
	b.press(kb.Enter)
	b.shows(resultOf(m), "waiting")
	b.until(`[...document.querySelectorAll("dialog button")].map(e => e.textContent).join() === "Close"`)
	b.shows("main", "shut down")
	b.look("", "")
	b.closeForm()
	must(t, chassis.Off())
	b.shows("main [role=status]", "It has shut down")
	if events := chassis.Events(); !slices.Equal(events, []string{"disk", "off"}) {
		t.Errorf("its BMC did %v", events)
	}
}

func TestAnOrderWhoseRestartFailsIsNotCalledFailed(t *testing.T) {
	site := started(t)
	good, _ := withChassis(t, site)
	bad := site.NewMachine()
	bad.Drop(fmt.Sprintf("role: worker\nhostname: w1\nbmc: {address: 'redfish://%s', username: admin, password_file: secrets/bmc}\n", site.Box.At(6443)), boot.StatePending)
	good.Install()
	bad.Install()
	b := open(t, site, "")
	b.toggle(good, bad)
	b.openForm(action("reinstall"))
	b.fill("confirm", "reinstall 2 hosts"+kb.Enter)
	b.shows(resultOf(bad), "not restarted", "Ordered")
	b.closeForm()
	b.shows("main .notice.red", "It applies at the next network boot", "1 of 2 hosts: w1")
	if !bad.Detail().Ordered {
		t.Error("w1 has no order")
	}
}
