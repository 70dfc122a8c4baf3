package agent

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bootd/bootd/inventory"
)

const master = `{"ignition":{"config":{"merge":[{"source":"data:,served"}]}}}`

// bootstrapping has bootkube leave a master.ign, unless the command with failing fails first.
func bootstrapping(t *testing.T, made, failing string) (r *rig, commands *[]string) {
	answer, err := json.Marshal(inventory.Bootstrap{Files: []inventory.File{
		{Path: "/opt/openshift/tls/ca.key", Mode: 0o600, Data: []byte("KEY")},
		{Path: "/etc/motd", Data: []byte("new"), Append: true},
	}})
	if err != nil {
		t.Fatal(err)
	}
	r, commands = newRig(t, hangUp, reply(200, string(answer)), hangUp, taken), new([]string)
	r.put("/etc/motd", "old ")
	r.after = func(time.Duration) <-chan time.Time { return nil }
	r.run = func(command ...string) (string, error) {
		line := strings.Join(command, " ")
		*commands = append(*commands, line)
		if strings.Contains(line, failing) {
			return "Job failed", errors.New("exit status 1")
		}
		if strings.Contains(line, "bootkube") {
			r.put(masterConfig, made)
			r.put(bootkubeDone, "")
		}
		return "", nil
	}
	return r, commands
}

func TestBootstrapUnpacksAndTouchesNoDisk(t *testing.T) {
	r, commands := bootstrapping(t, master, "nothing")
	if err := r.bootstrap(); err != nil || r.changed() != "" || r.target() != "" || len(*commands) != 5 {
		t.Fatalf("error %v, changed %q, target %q, commands %q", err, r.changed(), r.target(), *commands)
	}
	if motd, _ := os.ReadFile(r.machine.Path("/etc/motd")); string(motd) != "old new" {
		t.Errorf("the motd is %q", motd)
	}
	if info, err := os.Stat(r.machine.Path("/opt/openshift/tls/ca.key")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key is %v, %v", info, err)
	}
	merged, err := r.intoMasterConfig([]byte("own"))
	if want := `[{"source":"data:;base64,b3du"},{"source":"data:,served"}]`; err != nil || !strings.Contains(string(merged), want) {
		t.Errorf("got %s, %v", merged, err)
	}
}

func TestAFailedBootstrapIsToldAndRestartsTheMachine(t *testing.T) {
	for want, c := range map[string][2]string{
		"Job failed":            {master, "node-image-pull"},
		"is no Ignition config": {"{", "nothing"},
	} {
		r, _ := bootstrapping(t, c[0], c[1])
		if err := r.bootstrap(); err == nil || r.reboots != 1 || r.changed() != "" {
			t.Errorf("error %v, %d reboots, changed %q", err, r.reboots, r.changed())
		}
		told := received[inventory.Progress](r, "/install/"+secret+"/progress")
		if !strings.Contains(told[len(told)-1].Text, want) {
			t.Errorf("bootd heard %+v, want %q", told, want)
		}
	}
}

func TestALongStepKeepsTellingBootdItsLastLine(t *testing.T) {
	r, minutes := newRig(t, taken), make(chan time.Time)
	r.installURL = r.server.URL + "/install/" + secret
	r.after = func(time.Duration) <-chan time.Time { return minutes }
	r.run = func(...string) (string, error) { return "retrying " + secret + "\n", nil }
	err := r.during("pulling", "pull.service", func() error {
		minutes <- time.Time{}
		minutes <- time.Time{}
		return nil
	})
	told := received[inventory.Progress](r, "/install/"+secret+"/progress")
	if err != nil || len(told) != 3 || told[0].Text != "pulling" || told[2] != (inventory.Progress{BootID: "boot-1", Text: "pulling: retrying [secret]"}) {
		t.Errorf("bootd heard %+v, and the step gave %v", told, err)
	}
}
