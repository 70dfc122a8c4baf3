//go:build real

package faults

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/lab/hall"
)

// orderRig has an installed host with an open order, and a copy of the database from then.
type orderRig struct {
	*clockRig
	machine *installer
	copy    string
}

func newOrderRig(t *testing.T) orderRig {
	r := orderRig{clockRig: newClockRig(t, hall.Settings), copy: filepath.Join(t.TempDir(), "copy.db")}
	r.machine = r.installedWithAnOrder()
	r.kill()
	r.run("cp", "-a", r.database(), r.copy)
	r.resume()
	return r
}

func (r *rig) run(command ...string) string {
	r.Helper()
	out, err := r.box.Run(r.ctx, command...)
	r.must(err)
	return out
}

func (r orderRig) resume() {
	r.startQuickly()
	r.says(`"message":"serving"`)
}

func (r orderRig) cancel() {
	_, err := r.admin.Cancel(r.ctx, r.machine.MAC.String())
	r.must(err)
}

// waits finds that the order allows nothing until it is confirmed.
func (r orderRig) waits() {
	r.Helper()
	reason := r.detail(r.machine.Machine).Reason
	r.must(r.machine.isRefused(r.ctx), expect(strings.Contains(reason, "confirm"), "the reason is %q", reason))
	_, err := r.admin.Order(r.ctx, r.machine.MAC.String(), admin.Agreement{})
	r.must(err, r.machine.goAhead(r.ctx))
}

func TestAnOrderOutlastsChownAndKill(t *testing.T) {
	r := newOrderRig(t)
	r.run("chown", "-R", "867:867", r.site.Dir)
	r.restart(0)
	r.must(r.machine.goAhead(r.ctx))
}

func TestAnOrderWaitsAfterTheBoxRestarts(t *testing.T) {
	r := newOrderRig(t)
	r.kill()
	r.must(os.RemoveAll(r.runtimeDir))
	r.resume()
	r.waits()
}

func TestARollbackBringsBackNoOrder(t *testing.T) {
	for name, end := range map[string]func(orderRig){
		"cancelled": orderRig.cancel,
		"spent":     func(r orderRig) { r.must(r.machine.goAhead(r.ctx), r.machine.succeed(r.ctx)) },
		"cancelled while the store is broken": func(r orderRig) {
			r.must(os.Truncate(r.database(), 0))
			r.says(storeDown)
			_, err := r.admin.Cancel(r.ctx, r.machine.MAC.String())
			r.must(expect(err != nil, "the cancel was stored"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newOrderRig(t)
			end(r)
			r.kill()
			// cp writes into the file that is there, so this keeps its inode too.
			r.run("cp", "-a", r.copy, r.database())
			r.resume()
			r.waits()
		})
	}
}

func TestAnotherUsersRuntimeDirectoryIsNotBelieved(t *testing.T) {
	r := newOrderRig(t)
	r.kill()
	r.run("chown", "-R", "nobody", r.runtimeDir)
	r.resume()
	r.waits()
}

func TestAUserWithoutTheTokenOnlyReads(t *testing.T) {
	r := newRig(t, hall.Settings, 1)
	r.serve()
	m := r.machines[0]
	asNobody := func(args ...string) string {
		return r.run(append([]string{"setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups",
			"curl", "--disable", "--silent", "--noproxy", "*", "--output", os.DevNull, "--write-out", "%{http_code}"}, args...)...)
	}
	r.detail(m)
	url := "http://127.0.0.1:8081/api/v1/hosts/" + m.MAC.String()
	r.eventually(func() error { _, err := r.status(); return err })
	r.must(expect(asNobody(url) == "200", "nobody may not read"),
		expect(asNobody("-X", "POST", url+"/order") == "401", "nobody was not refused"),
		expect(r.detail(m).Order == nil, "nobody placed an order"))

	_, token, _ := strings.Cut(r.run(r.site.Command("dashboard")...), "#token=")
	token, _, _ = strings.Cut(token, "\n")
	r.must(expect(asNobody("--oauth2-bearer", token, "-X", "POST", url+"/rediscovery") == "200", "the token was refused"))
}

func TestATokenMadeOnAFullDiskIsSavedLater(t *testing.T) {
	r := newRig(t, hall.Settings, 1)
	r.must(syscall.Mount("state", r.path("state"), "tmpfs", 0, "size=1m,mode=700"))
	r.serve()
	r.detail(r.machines[0])
	r.kill()
	r.must(os.Remove(r.path("state/admin.token")))
	r.must(expect(os.WriteFile(r.path("state/filler"), make([]byte, 2<<20), 0o600) != nil, "the disk is not full"))

	r.start(r.site.Command("serve")...)
	r.says("the dashboard is up")
	r.says("cannot save the admin token yet")
	signIn, err := r.admin.SignIn(r.ctx)
	r.must(err, os.Remove(r.path("state/filler")))
	r.eventually(func() error {
		saved, _ := os.ReadFile(r.path("state/admin.token"))
		return expect(string(saved) == signIn.Token+"\n", "the token is not saved")
	})
	r.must(expect(r.bootd.Count(signIn.Token) == 0, "the token is in the log"))
}
