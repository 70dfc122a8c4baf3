package admin_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/inventory"
)

func decoded[T any](t *testing.T, r reply) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(r.body), &value))
	return value
}

func encoded(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

func profilePath(mac boot.MAC) string { return " /api/v1/hosts/" + mac.String() + "/profile" }

func (s site) profile(mac boot.MAC) ops.ProfileFile {
	s.t.Helper()
	return decoded[ops.ProfileFile](s.t, s.expect(200, "GET"+profilePath(mac), ""))
}

// holdProfile takes a profile of its own through its life.
func holdProfile(s site, operations map[string]*openapi3.Operation) {
	mac, body := boot.MAC{2, 0, 0, 0, 7, 7}, `{"text":"role: ignore"}`
	answer := func(method, suffix string) (string, *openapi3.Schema) {
		route := method + " /api/v1/hosts/{host}/profile" + suffix
		operation := operations[route]
		delete(operations, route)
		if operation.RequestBody != nil {
			hold[admin.ProfileText](s.t, route, operation.RequestBody.Value.Content.Get("application/json").Schema.Value, body)
		}
		return route, operation.Responses.Status(200).Value.Content.Get("application/json").Schema.Value
	}
	route, schema := answer("POST", "/plan")
	hold[admin.Plan](s.t, route, schema, s.expect(200, "POST"+profilePath(mac)+"/plan", body).body)
	route, schema = answer("PUT", "")
	hold[admin.Detail](s.t, route, schema, s.expect(200, "PUT"+profilePath(mac), body).body)
	route, schema = answer("GET", "")
	hold[ops.ProfileFile](s.t, route, schema, s.expect(200, "GET"+profilePath(mac), "").body)
	route, schema = answer("DELETE", "")
	hold[ops.ProfileFile](s.t, route, schema, s.expect(200, "DELETE"+profilePath(mac)+"?version="+s.profile(mac).Version, "").body)
}

func TestEveryCommonKeyCanBeSetAndCleared(t *testing.T) {
	s := start(t)
	mac := boot.MAC{2, 0, 0, 0, 0, 1}
	s.Write("profiles/groups/gpu.yaml", "labels: {gpu: a}\nbmc: {username: root}\n")
	s.Write("profiles/w.yaml", "# rack 4\nmac: 02:00:00:00:00:01\ndisk: auto  # why\nvars: {a: b}\n")
	const all = `{"adopt":true,"bmc.address":"ipmi://198.18.0.9","bmc.insecure":false,"bmc.password_file":"secrets/bmc","bmc.username":"admin",` +
		`"disk":{"min_size_gb":100,"model":"X: 1"},"disk.mirror":true,"encrypt":"tpm2","group":"gpu","hostname":"w1","ip":"127.0.9.9",` +
		`"kernel_args":["console=ttyS1,115200"],"labels":{"rack":"4"},"overwrite":false,"role":"bootstrap","taints":["a=b:NoSchedule"],"then":"worker","waive":["cpu"]}`
	patch := func(body string) ops.ProfileFile {
		t.Helper()
		s.expect(200, "PATCH"+profilePath(mac), body)
		return s.profile(mac)
	}
	has(t, patch(`{"set":{"disk.mirror":true}}`).Text, "disk: {auto: true, mirror: true}  # why")
	f := patch(`{"set":` + all + `}`)
	if got := encoded(t, f.Set); got != all {
		t.Errorf("the file sets\n%s\nwant\n%s", got, all)
	}
	has(t, encoded(t, f.Effective), `"labels":{"value":{"gpu":"a","rack":"4"},"from":["profiles/groups/gpu.yaml","profiles/w.yaml"]}`, `"cluster":{"value":"","from":[]}`)
	has(t, encoded(t, patch(`{"clear":["bmc.username"]}`).Effective), `"bmc.username":{"value":"root","from":["profiles/groups/gpu.yaml"]}`)
	for key := range f.Set {
		before := len(s.profile(mac).Set)
		after := patch(`{"clear":["` + key + `"]}`).Set
		if after[key] != nil || len(after) < before-1 {
			t.Errorf("clearing %s left %v", key, after)
		}
	}
	if got := s.profile(mac).Text; got != "# rack 4\nmac: 02:00:00:00:00:01\n# why\nvars: {a: b}\n" {
		t.Errorf("what is left is %q", got)
	}
}

func TestAGroupAloneWritesNoRole(t *testing.T) {
	s := start(t)
	s.Write("profiles/groups/gpu.yaml", "labels: {gpu: a}\n")
	for _, body := range []string{`{"group":"gpu"}`, `{"set":{"group":"gpu"}}`} {
		m := s.NewMachine()
		m.Discover()
		s.expect(200, "PATCH"+profilePath(m.MAC), body)
		if got := encoded(t, s.profile(m.MAC).Set); got != `{"group":"gpu"}` {
			t.Errorf("%s wrote %s", body, got)
		}
	}
}

func TestABadProfileIsRefusedAtItsKey(t *testing.T) {
	s := start(t)
	mac := boot.MAC{2, 0, 0, 0, 0, 1}
	s.Write("profiles/w.yaml", "mac: 02:00:00:00:00:01\n")
	s.Write("profiles/other.yaml", "mac: 02:00:00:00:00:02\nhostname: taken\n")
	before := s.profile(mac)
	for body, field := range map[string]string{
		`{"ip":"198.18.0.300"}`: "ip", `{"set":{"ip":"198.18.0.300"}}`: "ip", `{"ip":7}`: "ip", `{"hostname":"a b"}`: "hostname",
		`{"role":"boss"}`: "role", `{"set":{"role":"boss"}}`: "role", `{"set":{"mac":"02:00:00:00:00:02"}}`: "mac", `{"set":{"group":"none"}}`: "group",
		`{"set":{"cluster":"none"}}`: "cluster", `{"set":{"waive":["all"]}}`: "waive", `{"set":{"adopt":true},"clear":["adopt"]}`: "adopt",
		`{"set":{"disk":{"serial":"S"},"disk.mirror":true}}`: "disk", `{"set":{"bmc.password_env":"BOOTD_ADMIN_TOKEN"}}`: "bmc.password_env",
		`{"set":{"bmc.password_file":"state/admin.token"}}`: "bmc.password_file", `{"set":{"bmc.password_file":"secrets/bmc/../webhook"}}`: "bmc.password_file",
	} {
		got := decoded[admin.Failure](t, s.expect(400, "PATCH"+profilePath(mac), body))
		if got.Field != field || strings.Contains(strings.ToLower(got.Error), "json") {
			t.Errorf("%s: %+v", body, got)
		}
	}
	const own = "mac: 02:00:00:00:00:01\n"
	for _, c := range []struct {
		text, field  string
		status, line int
	}{
		{own + "\nip: 198.18.0.300", "ip", 400, 3},
		{own + "group: none", "group", 400, 2},
		{own + "bmc: {password_file: state/install.key}", "bmc.password_file", 400, 2},
		{own + "hostname: taken", "hostname", 409, 2},
		{"mac: [02:00:00:00:00:01, 02:00:00:00:00:02]", "mac", 409, 1},
		{"mac: 02:00:00:00:00:03", "mac", 409, 1},
		{"", "text", 400, 0},
	} {
		got := decoded[admin.Failure](t, s.expect(c.status, "PUT"+profilePath(mac), encoded(t, admin.ProfileText{Text: c.text, Version: before.Version})))
		if got.Field != c.field || got.Line != c.line {
			t.Errorf("%q: %+v", c.text, got)
		}
	}
	has(t, s.expect(409, "PUT"+profilePath(mac), encoded(t, admin.ProfileText{Text: own})).body, `"code":"stale"`)
	has(t, s.expect(409, "DELETE"+profilePath(mac)+"?version=old", "").body, `"code":"stale"`)
	s.expect(400, "DELETE"+profilePath(mac), "")
	if s.profile(mac).Version != before.Version {
		t.Error("a refused request has changed the file")
	}
}

func TestABrokenProfileIsShownWithoutItsPasswordAndCanBeMended(t *testing.T) {
	s := start(t)
	mac := boot.MAC{2, 0, 0, 0, 0, 1}
	s.Write("profiles/w.yaml", "mac: 02:00:00:00:00:01\nbmc:\n  address: ipmi://a:hunter2@198.18.0.9\n  password: hunter2\n")
	f := s.profile(mac)
	if f.File != "profiles/w.yaml" || len(f.Problems) == 0 || strings.Contains(encoded(t, f), "hunter2") {
		t.Errorf("%+v", f)
	}
	s.expect(200, "PUT"+profilePath(mac), encoded(t, admin.ProfileText{Text: "mac: 02:00:00:00:00:01\nvars: {a: private}\n", Version: f.Version}))
	has(t, s.profile(mac).Text, "private")
	if open := s.expect(200, "GET"+profilePath(mac), "", "Authorization: none").body; strings.Contains(open, "private") {
		t.Errorf("a reader without the token got %s", open)
	}
}

func TestWhatWasHiddenIsNotSavedOver(t *testing.T) {
	s := start(t)
	mac := boot.MAC{2, 0, 0, 0, 0, 1}
	s.Write("profiles/w.yaml", "mac: 02:00:00:00:00:01\nrole: boss\n# the password is in the safe\n")
	f := s.profile(mac)
	mended := admin.ProfileText{Text: strings.Replace(f.Text, "boss", "ignore", 1), Version: f.Version}
	got := decoded[admin.Failure](t, s.expect(400, "PUT"+profilePath(mac), encoded(t, mended)))
	if got.Line != 3 || s.profile(mac).Version != f.Version {
		t.Errorf("got %+v", got)
	}
}

func TestAProfileThatDestroysDataNeedsConsent(t *testing.T) {
	s := start(t)
	m := s.NewMachine()
	m.Hardware.Disks[0].Contents = inventory.Data
	m.Discover()
	body := admin.ProfileText{Text: worker + "overwrite: true\n"}
	s.expect(409, "PUT"+profilePath(m.MAC), encoded(t, body))
	s.expect(409, "PATCH"+profilePath(m.MAC), `{"set":{"role":"worker","overwrite":true}}`)
	plan := decoded[admin.Plan](t, s.expect(200, "POST"+profilePath(m.MAC)+"/plan", encoded(t, body)))
	if !plan.Confirm || s.profile(m.MAC).Version != "" {
		t.Fatalf("%+v", plan)
	}
	body.Plan = plan.ID
	if d := decoded[admin.Detail](t, s.expect(200, "PUT"+profilePath(m.MAC), encoded(t, body))); d.State != boot.StatePending {
		t.Errorf("it is %s: %s", d.State, d.Reason)
	}
}

func TestDeletingAProfileLeavesTheDiskProtected(t *testing.T) {
	s := start(t)
	m := s.NewMachine()
	m.Discover()
	m.Drop(worker, boot.StatePending)
	m.Install()
	f := s.profile(m.MAC)
	s.expect(200, "DELETE"+profilePath(m.MAC)+"?version="+f.Version, "")
	_, err := os.Stat(filepath.Join(s.Dir, f.File))
	gone := m.Detail()
	s.expect(200, "PUT"+profilePath(m.MAC), `{"text":"role: worker\noverwrite: true\n"}`)
	if states := []boot.State{gone.State, m.Detail().State}; err == nil || gone.Profile != "" || !slices.Equal(states, []boot.State{boot.StateInstalled, boot.StateInstalled}) {
		t.Errorf("%v, %q, %v", err, gone.Profile, states)
	}
}

func TestOnlyTheSocketPlansACheckout(t *testing.T) {
	start(t).expect(404, "POST /api/v1/checkout/plan", `{"files":[]}`)
}
