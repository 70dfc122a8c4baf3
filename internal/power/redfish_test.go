package power

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bootd/bootd/lab/bmc"
)

func serveRedfish(t *testing.T, service bmc.Redfish) BMC {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	service.Login = login
	t.Cleanup(service.Serve(listener).Close)
	return bmcAt("redfish://" + listener.Addr().String())
}

// quirky serves a running machine by plain HTTP, after quirk has had its turn.
func quirky(t *testing.T, quirk func(http.ResponseWriter, *http.Request) (answered bool)) (BMC, *bmc.Recorder) {
	machine := new(bmc.Recorder)
	must(t, machine.On(false))
	service := bmc.Redfish{Login: login, Machines: []bmc.Machine{machine}}.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !quirk(w, r) {
			service.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return bmcAt("redfish+" + server.URL), machine
}

func TestRedfish(t *testing.T) {
	for name, service := range map[string]bmc.Redfish{
		"usual":      {},
		"cycle only": {ResetTypes: []string{"ForceOn", "ForceOff", "PowerCycle", "GracefulShutdown"}},
		"no restart": {ResetTypes: []string{"On", "ForceOff", "PushPowerButton"}, ActionInfo: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			machine := new(bmc.Recorder)
			service.Machines = []bmc.Machine{machine}
			exercise(t, serveRedfish(t, service), machine)
		})
	}
}

func TestRedfishWithSeveralSystems(t *testing.T) {
	first, second := new(bmc.Recorder), new(bmc.Recorder)
	b := serveRedfish(t, bmc.Redfish{Machines: []bmc.Machine{first, second}})
	for _, path := range []string{"", "/redfish/v1/", systemsPath} {
		wantError(t, bmcAt(b.Address+path).Restart(t.Context(), Boot{}), systemsPath+"/1, "+systemsPath+"/2")
	}
	wantError(t, bmcAt(b.Address+systemsPath+"/3").Restart(t.Context(), Boot{}), "no such")
	must(t, bmcAt(b.Address+systemsPath+"/2/").Restart(t.Context(), Boot{}))
	wantEvents(t, first)
	wantEvents(t, second, "disk")
}

func TestRedfishLeavesRunningWhatItCannotRestart(t *testing.T) {
	machine := new(bmc.Recorder)
	must(t, machine.On(false))
	b := serveRedfish(t, bmc.Redfish{Machines: []bmc.Machine{machine}, BootTargets: []string{"Hdd"}, ResetTypes: []string{"On"}})
	wantError(t, b.Restart(t.Context(), Boot{Network: true}), "[Hdd]", "turn on PXE")
	wantError(t, b.Restart(t.Context(), Boot{}), "ForceOff, only [On]")
	wantEvents(t, machine, "disk")
}

func TestRedfishConnectionErrors(t *testing.T) {
	b := serveRedfish(t, bmc.Redfish{})
	wantError(t, b.Restart(t.Context(), Boot{}), "no system")
	b.Certificate = nil
	wantError(t, b.Restart(t.Context(), Boot{}), "certificate", "`insecure: true`")
	b.Username = ""
	wantError(t, b.Restart(t.Context(), Boot{}), "set username")

	page, _ := quirky(t, func(w http.ResponseWriter, _ *http.Request) bool {
		fmt.Fprint(w, "<html>")
		return true
	})
	wantError(t, page.Restart(t.Context(), Boot{}), "not Redfish")
	wantError(t, bmcAt(strings.Replace(page.Address, "+http", "", 1)).Restart(t.Context(), Boot{}), "redfish+http://")
}

func TestRedfishGivesUp(t *testing.T) {
	b, _ := quirky(t, func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantError(t, b.Restart(ctx, Boot{}), "no answer in time")
	ctx, cancel = context.WithCancel(t.Context())
	cancel()
	if err := b.Restart(ctx, Boot{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after a cancel", err)
	}
}

func TestRedfishRereadsAfterAStaleETag(t *testing.T) {
	var machine *bmc.Recorder
	var b BMC
	var patches atomic.Int32
	b, machine = quirky(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && patches.Add(1) == 1 {
			_ = machine.Off()
		}
		return false
	})
	must(t, b.Restart(t.Context(), Boot{Network: true}))
	wantEvents(t, machine, "disk", "off", "network")
}

func TestRedfishWaitsOutPoweringOff(t *testing.T) {
	var reads atomic.Int32
	b, machine := quirky(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != systemsPath+"/1" || reads.Add(1) > 1 {
			return false
		}
		fmt.Fprint(w, `{"PowerState":"PoweringOff"}`)
		return true
	})
	must(t, machine.Off())
	must(t, b.Restart(t.Context(), Boot{}))
	wantEvents(t, machine, "disk", "off", "disk")
}

func TestRedfishKeepsThePasswordToTheBMC(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another server got %s", r.URL)
	}))
	defer other.Close()
	for name, c := range map[string]struct {
		path   string
		answer http.HandlerFunc
		want   string
	}{
		"redirect": {systemsPath, http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP, "another address"},
		"link": {systemsPath, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"Members":[{"@odata.id":"@%s/"}]}`, other.Listener.Addr())
		}, "another address"},
		"POST turned GET": {systemsPath + "/1/Actions/ComputerSystem.Reset", http.RedirectHandler(systemsPath, http.StatusFound).ServeHTTP, "HTTP 302"},
		"echo": {systemsPath, func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.Header.Get("Authorization")+"\n"+login.Password+"\x1b", http.StatusInternalServerError)
		}, "Basic [hidden] [hidden]"},
	} {
		t.Run(name, func(t *testing.T) {
			b, _ := quirky(t, func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path == c.path {
					c.answer(w, r)
				}
				return r.URL.Path == c.path
			})
			wantError(t, b.Restart(t.Context(), Boot{}), c.want)
		})
	}
}

func TestThePasswordGoesOnlyToThePinnedCertificate(t *testing.T) {
	var requests, logins atomic.Int32
	service := bmc.Redfish{Login: login, Machines: []bmc.Machine{new(bmc.Recorder)}}.Handler()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Header.Get("Authorization") != "" {
			logins.Add(1)
		}
		service.ServeHTTP(w, r)
	}))
	defer server.Close()
	b := bmcAt("redfish://" + server.Listener.Addr().String())
	var reported string
	storeDown := func(shown string) (string, error) {
		reported = shown
		return "", errors.New("the store is down")
	}

	b.Certificate = NewPin("another", storeDown)
	wantError(t, b.Off(t.Context()), "does not show the pinned key", "the store is down")
	want := fmt.Sprintf("%X", sha256.Sum256(server.Certificate().Raw))
	if requests.Load() != 0 || strings.ReplaceAll(reported, ":", "") != want {
		t.Errorf("%d requests were sent, and %q was reported for %s", requests.Load(), reported, want)
	}
	b.Certificate = NewPin("", storeDown)
	wantError(t, b.Off(t.Context()), "cannot be pinned")
	b.Certificate = NewPin("", func(string) (string, error) { panic("s3cret") })
	wantError(t, b.Off(t.Context()), errPanic.Error())
	if logins.Load() != 0 {
		t.Error("the password was sent")
	}
	b.Certificate = NewPin(reported, storeDown)
	must(t, b.Off(t.Context()))
}
