package agent

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bootd/bootd/internal/agent/hardware"
)

const secret = "c2VjcmV0LXRva2Vu"

// rig is an agent whose machine is a directory, with three disks that hold
// data, and a bootd that gives scripted answers.
type rig struct {
	*agent
	t       *testing.T
	server  *httptest.Server
	output  bytes.Buffer
	reboots int
	slept   time.Duration

	mu      sync.Mutex
	answers []http.HandlerFunc
	bodies  map[string][][]byte
}

// newRig's server gives the answers in turn, and the last one for ever.
func newRig(t *testing.T, answers ...http.HandlerFunc) *rig {
	r := &rig{t: t, answers: answers, bodies: map[string][][]byte{}}
	r.agent = &agent{
		machine:      &hardware.Machine{Root: t.TempDir()},
		console:      &r.output,
		reboot:       func() error { r.reboots++; return nil },
		raised:       map[string]bool{},
		sleep:        func(d time.Duration) { r.slept += d },
		installerLog: func() string { return "" },
	}
	r.server = httptest.NewServer(r)
	t.Cleanup(func() {
		r.server.Close()
		if strings.Contains(r.output.String(), secret) {
			t.Errorf("the console shows the secret:\n%s", &r.output)
		}
	})
	r.put(InstallURLFile, r.server.URL+"/install/"+secret+"\n")
	r.put("/proc/cmdline", "BOOTIF=01-52-54-00-aa-bb-01 bootd.url="+r.server.URL+"\n")
	r.put("/proc/sys/kernel/random/boot_id", "boot-1\n")
	r.put("/run/keep", "")
	for _, name := range []string{"vda", "vdb", "vdc"} {
		r.addDisk(name)
	}
	return r
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	r.bodies[request.URL.Path] = append(r.bodies[request.URL.Path], body)
	answer := r.answers[0]
	r.answers = r.answers[min(1, len(r.answers)-1):]
	r.mu.Unlock()
	answer(w, request)
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func received[Message any](r *rig, path string) []Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	messages := make([]Message, len(r.bodies[path]))
	for i, body := range r.bodies[path] {
		if err := json.Unmarshal(body, &messages[i]); err != nil {
			r.t.Fatal(err)
		}
	}
	return messages
}

func (r *rig) put(path, text string) {
	path = r.machine.Path(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		r.t.Error(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		r.t.Error(err)
	}
}

// system is a disk of 2 MiB with one MBR partition, at 1 MiB.
var system = func() string {
	data := make([]byte, 2<<20)
	data[450], data[455], data[459], data[510], data[511] = 0x83, 8, 8, 0x55, 0xaa
	return string(data)
}()

func (r *rig) addDisk(name string) {
	r.put("/dev/"+name, system)
	r.put("/sys/block/"+name+"/size", "4096\n")
	r.put("/sys/block/"+name+"/serial", "serial-"+name)
	r.put("/sys/block/"+name+"/device/uevent", "")
}

// changed names the disks that no longer hold what they were given.
func (r *rig) changed() string {
	var names []string
	for _, name := range []string{"vda", "vdb", "vdc"} {
		if data, _ := os.ReadFile(r.machine.Path("/dev", name)); string(data) != system {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func (r *rig) said(want string) {
	r.t.Helper()
	if n := strings.Count(r.output.String(), want); n != 1 {
		r.t.Errorf("the console has %q %d times:\n%s", want, n, &r.output)
	}
}

func TestSettleWaitsForLateDisks(t *testing.T) {
	r := newRig(t)
	var now time.Duration
	late := map[time.Duration]string{3 * time.Second: "vdd", 5 * time.Second: "vde"}
	r.sleep = func(d time.Duration) {
		if now += d; late[now] != "" {
			r.addDisk(late[now])
		}
	}
	r.settle()
	if names, _ := r.machine.DiskNames(); len(names) != 5 {
		t.Errorf("settled on %v", names)
	}
}
