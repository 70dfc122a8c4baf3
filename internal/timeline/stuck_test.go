package timeline

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
)

// story reads words such as "offer +30s loader:shim" into a timeline, and gives
// the time at its end.
func story(t *testing.T, words string) (timeline Entries, now time.Time) {
	now = epoch
	for word := range strings.FieldsSeq(words) {
		if word[0] != '+' {
			kind, _, _ := strings.Cut(word, ":")
			timeline = timeline.Add(Entry{Time: now, Kind: Kind(kind), Text: word})
			continue
		}
		pause, err := time.ParseDuration(word[1:])
		if err != nil {
			t.Fatal(err)
		}
		now = now.Add(pause)
	}
	return timeline, now
}

func TestDiagnose(t *testing.T) {
	const (
		offered  = "offer lease offer "
		scripted = offered + "loader ipxe lease ipxe script "
		visit    = "to-disk lease to-disk "
	)
	discovery, install, disk := Boot{Plan: boot.Discovery}, Boot{Plan: boot.Install}, Boot{Plan: boot.Disk}
	none := symptom{}
	for _, c := range []struct {
		story string
		boot  Boot
		want  symptom
	}{
		{"+1h", install, none},
		{"order +1h", install, none},
		{visit + "+1h " + visit + "+1h " + visit + "+1h " + visit + "+-24h", disk, none},
		{"offer +4s offer +8s offer +33s", discovery, noAddress},
		{offered + "+44s", discovery, none},
		{offered + "+30s " + offered + "+15s", discovery, noLoaderRequest},
		{offered + "+1h", Boot{Plan: boot.Ignore}, none},
		{offered + "+1h loader", discovery, none},
		// Spanning tree takes up to 50 s.
		{offered + "loader +50s", discovery, none},
		{offered + "loader +50s ipxe +40s script", discovery, none},
		{offered + "loader +1m", discovery, silentLoader},
		{offered + "loader offer:http +1m", discovery, silentLoader},
		{offered + "loader " + offered + "loader " + offered + "loader", discovery, loaderLoop},
		{"loader loader loader", discovery, loaderLoop},
		{offered + "loader +1h " + offered + "loader +1h " + offered + "loader", discovery, none},
		{scripted + scripted + offered + "loader", discovery, none},
		{offered + "signed-loader:shim signed-loader:grub +1m", discovery, silentShim},
		{"loader loader loader +5m " + offered + "signed-loader +59s", discovery, none},
		{"signed-loader +5m " + offered + "loader +1m", discovery, silentLoader},
		{offered + "loader ipxe lease ipxe +45s", discovery, noScriptRequest},
		{scripted + "+1m", discovery, noKernel},
		{scripted + "denied order +1m", install, noKernel},
		{scripted + "+1h", Boot{Plan: boot.Install, Downloading: true}, none},
		{scripted + "kernel initrd system +119s", install, none},
		{scripted + "kernel initrd system live-config +2m", install, noRootfs},
		{scripted + "kernel initrd rootfs live-config +2m", install, noAgent},
		{scripted + "kernel rootfs announce scrape-failed +20s scrape-failed:other +10s", discovery, unreachableAgent},
		{scripted + "kernel rootfs announce scrape-failed +1h inventory +1h system", discovery, none},
		{"announce inventory reboot +15m", install, noNetworkBoot},
		{"announce inventory reboot +15m", discovery, none},
		{strings.Repeat(scripted+"kernel initrd live-config agent +1m ", 3) + offered, install, bootLoop},
		{strings.Repeat(scripted+"kernel initrd live-config agent go-ahead result +1m ", 3) + offered, install, none},
		{"announce inventory +5h", Boot{Plan: boot.Install, Announced: epoch}, switchedOff},
		{"announce inventory +5h", Boot{Plan: boot.Install, Announced: epoch.Add(5 * time.Hour)}, none},
		{scripted + "kernel rootfs live-config agent inventory " + strings.Repeat("bootstrap:pull +1m lease ", 300), install, none},
		{"inventory bootstrap bootstrap:pull +5m", install, silentBootstrap},
		{"go-ahead config +30m", install, noResult},
		{"installed " + strings.Repeat(visit+"+5m ", 3), disk, none},
		{"installed " + strings.Repeat(visit+"+5m ", 4), disk, backToPXE},
		{"installed " + strings.Repeat("to-disk +10s ", 22), disk, backToPXE},
		{"installed " + strings.Repeat(visit+"+5m ", 4) + "system", disk, none},
		{"installed " + strings.Repeat(visit+"+5m ", 4) + "+20m", disk, none},
		{"installed " + strings.Repeat(visit+"+10s ", 6), disk, none},
		{"installed to-disk:nic1 +2m to-disk:nic2 +2m to-disk:nic3 +2m to-disk:nic4", disk, none},
		{"no-lease", discovery, symptom{step: "got no address"}},
		{"no-lease offer", discovery, none},
		{"no-loader lease no-loader", discovery, symptom{step: "got no boot file"}},
		{offered + "loader ipxe no-script", discovery, symptom{step: "got no script"}},
	} {
		timeline, now := story(t, c.story)
		var got Stuck
		if stuck := Diagnose(timeline, c.boot, now); stuck != nil {
			got = *stuck
		}
		if got.Step != c.want.step {
			t.Errorf("%s: got %q, want %q", c.story, got.Step, c.want.step)
		}
	}
}

func TestEverySymptomIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	var steps []string
	for _, s := range []symptom{
		noAddress, noLoaderRequest, silentLoader, silentShim, loaderLoop, noScriptRequest, noKernel,
		noRootfs, noAgent, bootLoop, switchedOff, unreachableAgent, noNetworkBoot, silentBootstrap, noResult, backToPXE,
	} {
		steps = append(steps, s.step)
	}
	for _, step := range refusals {
		steps = append(steps, step)
	}
	for _, step := range steps {
		if !strings.Contains(string(page), "`"+step+"`") {
			t.Errorf("the page lacks %q", step)
		}
	}
}
