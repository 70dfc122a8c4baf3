//go:build real

package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/bootd/bootd/lab/loopback"
)

var (
	screenshots = flag.String("screenshots", "", "write the manual's pictures to this `directory`")
	views       = flag.String("views", "", "write a picture of each page that is surveyed, in each scheme and width, to this `directory`")
)

// survey gives how light the page is, from 0 to 1, and what is wrong with its
// looks: text below WCAG's contrast of 4.5, and sideways scrolling.
const survey = `(() => {
	const pen = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
	const luminance = (...colours) => {
		for (pen.fillStyle of colours) pen.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(c => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b;
	};
	const behind = e => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
	const faults = document.documentElement.scrollWidth > innerWidth ? ['it scrolls sideways'] : [];
	if ([...document.querySelectorAll('dialog')].some(e => e.scrollWidth > e.clientWidth)) faults.push('a form scrolls sideways');
	for (const e of document.querySelectorAll('body *')) {
		if (!e.checkVisibility() || ![...e.childNodes].some(n => n.data?.trim())) continue;
		const pair = [luminance(...behind(e)) + 0.05, luminance(getComputedStyle(e).color) + 0.05];
		const contrast = Math.max(...pair) / Math.min(...pair);
		if (contrast < 4.5) faults.push(e.textContent + ' has a contrast of ' + contrast.toFixed(1));
	}
	return {lightness: luminance(...behind(document.body)), faults};
})()`

func TestARackInLightAndDark(t *testing.T) {
	r := newRack(t)
	b := open(t, r.Site, "")
	b.shows(rowOf(r.downloading)+" .download", "of 900 MB", "rootfs")
	b.until("(p => p.position >= 0.6 && p.position < 0.7)(document.querySelector('progress'))")
	b.shows(".tile[data-key=joined]", "3")
	b.look("dashboard.png", "light")

	b.visit(pageOf(r.held))
	b.shows("[aria-label=Checks] li", "failed", "has 6.0 GiB", "Add memory")
	b.shows(".config tr", "cluster/worker.ign")
	if eval[bool](b, "document.body.textContent.includes(%q)", loopback.RoleSecret) {
		t.Error("the page has a secret")
	}
	b.look("", "")
	b.openForm(action("assign"))
	b.look("", "")

	b.visit("#/cluster")
	b.lacks("dialog")
	b.shows(".phases li", "Control plane", "done in")
	b.shows(".phases [aria-current]", "Workers")
	b.shows("[aria-label='Pending CSRs'] tr", "csr-7xk2p", "worker9", "oc adm certificate deny csr-7xk2p")
	lane := ".lane[data-key='" + r.joined.MAC.String() + "']"
	steps := eval[[]string](b, "[...document.querySelectorAll(%q)].map(e => e.textContent)", lane+" .span")
	if want := []string{"discovery", "waiting", "installing", "starting", "joined"}; !slices.Equal(steps, want) {
		t.Errorf("cp0's bar has %v", steps)
	}
	// It joined about 25 minutes into the 48 that the chart covers.
	if at := eval[float64](b, "(e => e.offsetLeft / e.parentElement.offsetWidth)(document.querySelector(%q))", lane+" .joined"); at < 0.4 || at > 0.6 {
		t.Errorf("cp0 joins at %.2f of the chart", at)
	}
	b.look("dashboard-cluster.png", "dark")

	b.tabTo(lane + " a")
	r.join(r.installed, "worker0")
	b.shows(".lane:has(.span.joined)", "worker0")
	if !b.focusIs(lane + " a") {
		t.Error("an update took the focus")
	}
}

// look surveys the page in both schemes, on a phone and on a laptop. With
// -screenshots, it saves the laptop's view in one scheme under a name.
func (b *tab) look(name, pictured string) {
	b.t.Helper()
	b.looks++
	for _, width := range []int64{360, 1360} {
		b.resize(width, 860)
		for _, scheme := range []string{"dark", "light"} {
			b.prefer(scheme)
			found := eval[struct {
				Lightness float64  `json:"lightness"`
				Faults    []string `json:"faults"`
			}](b, "%s", survey)
			if len(found.Faults) > 0 || (found.Lightness > 0.5) != (scheme == "light") {
				b.t.Errorf("%s in %s, %d wide: %+v", eval[string](b, "document.title"), scheme, width, found)
			}
			if *views != "" {
				b.picture(filepath.Join(*views, fmt.Sprintf("%s-%d-%s-%d.png", strings.ReplaceAll(b.t.Name(), "/", "-"), b.looks, scheme, width)), width)
			}
		}
	}
	if *screenshots != "" && name != "" {
		b.prefer(pictured)
		b.picture(filepath.Join(*screenshots, name), 1360)
	}
}

// picture saves the whole page, or the window if a form is open.
func (b *tab) picture(path string, width int64) {
	b.t.Helper()
	// A row takes its true height only once it has been drawn.
	for range 2 {
		b.resize(width, eval[int64](b, "document.querySelector('dialog') ? innerHeight : Math.ceil(document.body.offsetHeight)"))
		eval[bool](b, "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))")
	}
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	must(b.t, err)
	must(b.t, os.WriteFile(path, picture, 0o644))
	b.resize(width, 860)
}
