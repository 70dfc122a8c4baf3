package agent

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/agent/disk"
	"github.com/bootd/bootd/internal/agent/hardware"
	"github.com/bootd/bootd/inventory"
)

var (
	goAhead = reply(200, `{"disk":"/dev/vda","stamp":{"install_id":"i-1"},"wipe":["/dev/vdb","/dev/vda"]}`)
	taken   = reply(204, "")
)

func (r *rig) target() string {
	target, _ := os.Readlink(r.machine.Path(boot.InstallDevice))
	return target
}

func (r *rig) results() []inventory.Result {
	return received[inventory.Result](r, "/install/"+secret+"/result")
}

// written passes the guard and plays the installer.
func written(t *testing.T, answers ...http.HandlerFunc) *rig {
	r := newRig(t, append([]http.HandlerFunc{goAhead}, answers...)...)
	if err := r.guard(); err != nil {
		t.Fatal(err)
	}
	r.put(r.target(), system)
	r.slept = 0
	return r
}

func (r *rig) holds(want inventory.Contents, wantStamp string) {
	r.t.Helper()
	got, stamp, err := disk.Inspect(r.machine.Path("/dev/vda"))
	if stamp == nil {
		stamp = &inventory.Stamp{}
	}
	if err != nil || got != want || stamp.InstallID != wantStamp {
		r.t.Errorf("the target is %s, stamp %+v, error %v; want %s, stamp %q", got, stamp, err, want, wantStamp)
	}
}

func TestGuardWaitsForTheGoAhead(t *testing.T) {
	var r *rig
	busy := func(w http.ResponseWriter, request *http.Request) {
		if r.target() != "" || r.changed() != "" {
			t.Error("the guard acted before its go-ahead")
		}
		r.addDisk("vdd")
		reply(503, `{"reason":"the profile is changing"}`)(w, request)
	}
	redirect := func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
	}
	r = newRig(t, hangUp, reply(200, `{"disk":"/dev/vdc"`), redirect, reply(502, "<html>"), busy, busy, goAhead)
	if err := r.guard(); err != nil {
		t.Fatal(err)
	}
	if r.target() != "/dev/vda" || r.changed() != "vda vdb" || r.reboots != 0 {
		t.Errorf("target %q, changed %q, %d reboots", r.target(), r.changed(), r.reboots)
	}
	r.holds(inventory.Empty, "")
	r.said("the profile is changing")
	sent := received[inventory.Inventory](r, "/install/"+secret+"/guard")
	if len(sent) != 7 || len(sent[0].Disks) != 3 || len(sent[6].Disks) != 4 {
		t.Errorf("want seven fresh inventories, got %+v", sent)
	}
	if sent[0].Time.IsZero() || sent[6].Time.Equal(sent[0].Time) {
		t.Errorf("the clock stands at %s", sent[6].Time)
	}
}

func TestGuardRebootsWhenRefused(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"holds an install": reply(409, `{"reason":"`+secret+` holds an install","disk":"/dev/vda"}`),
		"status 404":       reply(404, "not found"),
	} {
		r := newRig(t, answer)
		if err := r.guard(); err == nil || r.reboots != 1 || r.target() != "" || r.changed() != "" || len(r.results()) != 0 {
			t.Errorf("error %v, %d reboots, target %q, changed %q, results %v", err, r.reboots, r.target(), r.changed(), r.results())
		}
		r.said(want)
	}
}

func TestGuardFailsWithoutTouchingADisk(t *testing.T) {
	var r *rig
	for want, answer := range map[string]http.HandlerFunc{
		`names ""`:                reply(200, `{}`),
		`names "/dev/vdz"`:        reply(200, `{"disk":"/dev/vdz","wipe":["/dev/vda"]}`),
		`names "/dev/../dev/vdb"`: reply(200, `{"disk":"/dev/vda","wipe":["/dev/../dev/vdb"]}`),
		"/dev/vdb has become another disk": func(w http.ResponseWriter, request *http.Request) {
			r.put("/sys/block/vdb/serial", "swapped")
			goAhead(w, request)
		},
		"cannot clear": reply(200, `{"disk":"/dev/vda","wipe":["/dev/vdd"]}`),
	} {
		r = newRig(t, answer, taken)
		r.addDisk("vdd")
		r.put("/dev/vdd", "")
		if err := r.guard(); err == nil || r.reboots != 1 || r.target() != "" || r.changed() != "" {
			t.Errorf("%s: error %v, %d reboots, target %q, changed %q", want, err, r.reboots, r.target(), r.changed())
		}
		if got := r.results(); len(got) != 1 || got[0].OK || !strings.Contains(got[0].Error, want) {
			t.Errorf("reported %+v, want %q", got, want)
		}
	}
}

func TestGoodWriteIsStampedBeforeItIsReported(t *testing.T) {
	var r *rig
	r = written(t, func(w http.ResponseWriter, request *http.Request) {
		r.holds(inventory.Data, "i-1")
		hangUp(w, request)
	}, reply(503, ""), taken)
	if err := r.result("success", "0"); err != nil || r.reboots != 0 {
		t.Fatalf("error %v, %d reboots", err, r.reboots)
	}
	if got := r.results(); len(got) != 3 || got[2] != (inventory.Result{OK: true, BootID: "boot-1"}) {
		t.Errorf("reported %+v", got)
	}

	// Someone restarts both units; the installer fails, as it has no device.
	if err := r.guard(); err != nil || r.target() != "" {
		t.Errorf("error %v, target %q", err, r.target())
	}
	if r.result("exit-code", "1") == nil || len(r.results()) != 3 {
		t.Error("a second result went through")
	}
	r.holds(inventory.Data, "i-1")
}

func TestGoodWriteGoesOnWithoutBootd(t *testing.T) {
	r := written(t, taken)
	r.server.Close()
	if err := r.result("success", "0"); err != nil || r.slept < time.Minute {
		t.Errorf("error %v after %s", err, r.slept)
	}
	r.holds(inventory.Data, "i-1")
	r.said("connection refused")
}

func TestGoodWriteWithNoPlaceForTheStamp(t *testing.T) {
	r := written(t, taken)
	r.put("/dev/vda", system[:454]+"\x3f\x00"+system[456:])
	if err := r.result("success", "0"); err != nil {
		t.Fatal(err)
	}
	if got := r.results(); len(got) != 1 || !got[0].OK || !strings.Contains(got[0].Error, "no stamp") {
		t.Errorf("reported %+v", got)
	}
	r.holds(inventory.Data, "")
}

func TestFailedWriteLeavesAnEmptyDisk(t *testing.T) {
	for _, end := range [][2]string{{"exit-code", "1"}, {"signal", "KILL"}, {"success", "TERM"}} {
		r := written(t, taken)
		r.installerLog = func() string {
			return "Read disk 12%\n\nError: fetching '" + r.installURL + "/config.ign'\n\nCaused by:\n    HTTP 410\n"
		}
		if err := r.result(end[0], end[1]); !errors.Is(err, errRebooting) || r.reboots != 1 {
			t.Errorf("error %v, %d reboots", err, r.reboots)
		}
		want := "coreos-installer ended with " + end[0] + ", status " + end[1] +
			": Error: fetching '" + r.server.URL + "/install/[secret]/config.ign' / Caused by: / HTTP 410"
		if got := r.results(); len(got) != 1 || got[0] != (inventory.Result{Error: want, BootID: "boot-1"}) {
			t.Errorf("reported %+v\nwant %s", got, want)
		}
		r.holds(inventory.Empty, "")
	}
}

func TestNothingHappensOutsideAnInstall(t *testing.T) {
	r := written(t, taken)
	if r.result("", "") == nil {
		t.Error("result ran without systemd")
	}
	r.put(InstallURLFile, "::"+secret)
	for _, err := range []error{r.guard(), r.result("exit-code", "1")} {
		if err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v", err)
		}
	}
	if r.reboots != 0 || r.changed() != "vdb" {
		t.Errorf("%d reboots, changed %q", r.reboots, r.changed())
	}
}

func TestGuardNoticesASwappedDiskWithoutASerial(t *testing.T) {
	var r *rig
	swapped := system[:440] + "disk" + system[444:]
	r = newRig(t, func(w http.ResponseWriter, request *http.Request) {
		r.put("/dev/vdb", swapped)
		goAhead(w, request)
	}, taken)
	r.put("/sys/block/vdb/serial", "")
	if err := r.guard(); err == nil || r.target() != "" {
		t.Errorf("error %v, target %q", err, r.target())
	}
	r.said("/dev/vdb has become another disk")
	if data, _ := os.ReadFile(r.machine.Path("/dev/vdb")); string(data) != swapped {
		t.Error("the other disk was changed")
	}
}

func TestAMirrorIsClearedAndStampedLikeTheDisk(t *testing.T) {
	const start = 20 << 20
	r := newRig(t, reply(200, `{"disk":"/dev/vda","mirrors":["/dev/vdb"],"wipe":["/dev/vdc"],"starts":[20971520],"stamp":{"install_id":"i-1"}}`), taken)
	old := system + strings.Repeat("\x00", start-len(system)) + "XFSB" + strings.Repeat("\x00", 12<<20)
	read := func(device string) string {
		data, err := os.ReadFile(r.machine.Path(device))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	left := map[string]bool{"/dev/vda": false, "/dev/vdb": false, "/dev/vdc": true}
	for device := range left {
		r.put(device, old)
	}
	if err := r.guard(); err != nil {
		t.Fatal(err)
	}
	for device, want := range left {
		if strings.Contains(read(device), "XFSB") != want {
			t.Errorf("%s should keep the filesystem that no table lists: %v", device, want)
		}
	}

	r.put("/dev/vda", system)
	if err := r.result("success", "0"); err != nil || r.results()[0].Error != "" {
		t.Fatalf("error %v, results %+v", err, r.results())
	}
	r.holds(inventory.Data, "i-1")
	// The first boot gives the mirror its table.
	r.put("/dev/vdb", system[:512]+read("/dev/vdb")[512:])
	if _, stamp, err := disk.Inspect(r.machine.Path("/dev/vdb")); stamp == nil || stamp.InstallID != "i-1" {
		t.Errorf("the mirror has the stamp %+v, error %v", stamp, err)
	}
}

func TestGoodWriteWithNoBootEntry(t *testing.T) {
	r := written(t, taken)
	r.put(hardware.EFIVariables+"/Timeout", "")
	if err := r.result("success", "0"); err != nil || r.reboots != 0 {
		t.Fatalf("error %v, %d reboots", err, r.reboots)
	}
	if got := r.results(); len(got) != 1 || !got[0].OK || !strings.Contains(got[0].Error, "no EFI system partition") {
		t.Errorf("reported %+v", got)
	}
	r.holds(inventory.Data, "i-1")
}
