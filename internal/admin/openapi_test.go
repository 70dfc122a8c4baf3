package admin_test

import (
	"bufio"
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/convert/export"
	"github.com/bootd/bootd/internal/failover"
	"github.com/bootd/bootd/internal/ops"
	files "github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/lab/bmc"
	"github.com/bootd/bootd/rootfs"
)

// routesInSource reads the code, as a ServeMux does not list its patterns.
func routesInSource(t *testing.T) (routes []string) {
	names, err := filepath.Glob("*.go")
	must(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		source, err := os.ReadFile(name)
		must(t, err)
		for _, match := range regexp.MustCompile(`\.Handle(?:Func)?\(([^,]+),`).FindAllSubmatch(source, -1) {
			routes = append(routes, strings.Trim(string(match[1]), `"`))
		}
	}
	return routes
}

func (s site) spec() (*openapi3.T, map[string]*openapi3.Operation) {
	spec, err := openapi3.NewLoader().LoadFromData([]byte(s.expect(200, "GET /api/v1/openapi.yaml", "").body))
	must(s.t, err)
	must(s.t, spec.Validate(s.t.Context()))
	operations := map[string]*openapi3.Operation{}
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			operations[method+" "+path] = operation
		}
	}
	return spec, operations
}

// holdType compares a schema with a Go type, to the last field and both ways.
func holdType(t *testing.T, where string, schema *openapi3.Schema, goType reflect.Type) {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	want := "integer"
	switch kind := goType.Kind(); {
	case kind == reflect.String || goType == reflect.TypeFor[[]byte]() || goType.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		want = "string"
	case kind == reflect.Bool:
		want = "boolean"
	case kind == reflect.Map || goType == reflect.TypeFor[json.RawMessage]():
		want = "object"
	case kind == reflect.Slice:
		if want = "array"; schema.Items != nil {
			holdType(t, where+"[]", schema.Items.Value, goType.Elem())
		}
	case kind == reflect.Struct:
		want = "object"
		holdFields(t, where, schema, goType)
	}
	if !schema.Type.Is(want) {
		t.Errorf("%s is %s, and the file says %v", where, want, schema.Type)
	}
}

func holdFields(t *testing.T, where string, schema *openapi3.Schema, goType reflect.Type) {
	properties, required := openapi3.Schemas{}, schema.Required
	maps.Copy(properties, schema.Properties)
	for _, base := range schema.AllOf {
		maps.Copy(properties, base.Value.Properties)
		required = slices.Concat(required, base.Value.Required)
	}
	for _, field := range reflect.VisibleFields(goType) {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous || !field.IsExported() || name == "-":
		case properties[name] == nil:
			t.Errorf("the file lacks %s.%s", where, name)
		case slices.Contains(required, name) != (option == ""):
			t.Errorf("the file is wrong on whether %s.%s is required", where, name)
		default:
			holdType(t, where+"."+name, properties[name].Value, field.Type)
		}
		delete(properties, name)
	}
	for name := range properties {
		t.Errorf("only the file has %s.%s", where, name)
	}
}

// hold checks that JSON is of a type, and that both fit a schema.
func hold[T any](t *testing.T, where string, schema *openapi3.Schema, text string) {
	t.Helper()
	holdType(t, where, schema, reflect.TypeFor[T]())
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	var plain any
	must(t, decoder.Decode(new(T)))
	must(t, json.Unmarshal([]byte(text), &plain))
	if err := schema.VisitJSON(plain); err != nil {
		t.Errorf("%s: %v", where, err)
	}
}

type holder func(t *testing.T, where string, schema *openapi3.Schema, text string)

func TestTheOpenAPIFileFitsTheHandlers(t *testing.T) {
	s := start(t)
	spec, operations := s.spec()
	routes := routesInSource(t)
	slices.Sort(routes)
	if listed := slices.Sorted(maps.Keys(operations)); !slices.Equal(routes, listed) {
		t.Fatalf("the handlers have\n%q\nand the file\n%q", routes, listed)
	}

	controller, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(bmc.Redfish{Login: bmc.Login{Username: "admin", Password: "pw"}, Machines: []bmc.Machine{&bmc.Recorder{}}}.Serve(controller).Close)
	s.Write("password", "pw")
	s.Write("profiles/broken.yaml", "role: boss\n")
	m := s.NewMachine()
	m.Discover()
	m.Drop(worker+"bmc: {username: admin, password_file: password, insecure: true, address: 'redfish://"+controller.Addr().String()+"'}\n", boot.StatePending)
	m.Install()
	s.NewMachine().Boot()
	pinned := admin.ShownKey{Address: m.Address, Fingerprint: "SHA256:" + strings.Repeat("A", 43)}
	if _, err := s.Admin.ReportHostKey(t.Context(), m.MAC.String(), pinned); err == nil {
		t.Fatal("another host key passed")
	}
	trust, err := json.Marshal(admin.Trust{Changes: m.Detail().Changes})
	must(t, err)
	key, err := json.Marshal(pinned)
	must(t, err)
	// All of it goes through the socket, which alone has every route.
	state, err := os.Open(filepath.Join(s.Dir, "state"))
	must(t, err)
	defer state.Close()
	s.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/self/fd/%d/admin.sock", state.Fd()))
	}

	holdEvents(s, spec, operations["GET /api/v1/events"])
	delete(operations, "GET /api/v1/events")
	operationID := s.expect(200, "GET /api/v1/operations", "").body[len(`[{"id":"`):][:8]
	s.expect(409, "DELETE /api/v1/operations/"+operationID, "")
	s.expect(404, "DELETE /api/v1/operations/nothing", "")
	delete(operations, "DELETE /api/v1/operations/{id}")
	// Starting these needs a running cluster, which the tests of the commands have.
	for _, action := range []string{"shutdown", "startup", "approve"} {
		get, post := "GET /api/v1/cluster/"+action, "POST /api/v1/cluster/"+action
		s.expect(409, post, "{}")
		s.expect(400, post, `{"timeout":"2h"}`)
		s.expect(400, post, `{"timeout":"soon"}`)
		hold[ops.Proposal](t, get, operations[get].Responses.Status(200).Value.Content.Get("application/json").Schema.Value, s.expect(200, get, "").body)
		holdType(t, post, operations[post].Responses.Status(200).Value.Content.Get("application/json").Schema.Value, reflect.TypeFor[ops.Progress]())
		hold[admin.ClusterOptions](t, post+" body", operations[post].RequestBody.Value.Content.Get("application/json").Schema.Value, `{"timeout":"5m"}`)
		delete(operations, get)
		delete(operations, post)
	}
	// This site has its files already. The tests of package ops prepare one.
	s.expect(409, "POST /api/v1/cluster/prepare", "{}")
	s.expect(400, "POST /api/v1/cluster/prepare", `{"mirror":"http://127.0.0.1/"}`)
	preparing := operations["POST /api/v1/cluster/prepare"]
	holdType(t, "prepare", preparing.Responses.Status(200).Value.Content.Get("application/json").Schema.Value, reflect.TypeFor[ops.Progress]())
	hold[admin.PrepareOptions](t, "prepare body", preparing.RequestBody.Value.Content.Get("application/json").Schema.Value, `{"no_images":true}`)
	delete(operations, "POST /api/v1/cluster/prepare")
	holdErase(s, operations)
	for _, route := range []string{showGroup, acceptFiles} {
		s.expect(409, route, "")
		delete(operations, route)
	}
	s.expect(400, "POST /api/v1/checkout/plan", `{"files":[{"path":"profiles/../../x","data":""}]}`)
	holdProfile(s, operations)
	detail, plan := hold[admin.Detail], s.expect(200, "GET /api/v1/cluster/reset", "").body
	for _, c := range []struct {
		route           string
		answer, request holder
		query, body     string
	}{
		{route: "GET /metrics"},
		{route: "GET /api/v1/openapi.yaml"},
		{route: "GET /api/v1/backup"},
		{route: "GET /api/v1/dashboard", answer: hold[admin.SignIn]},
		{route: "GET /api/v1/status", answer: hold[admin.Status]},
		{route: "GET /api/v1/timeline", answer: hold[[]admin.Entry]},
		{route: "GET /api/v1/export/{format}", answer: hold[export.Result]},
		{route: "GET /api/v1/hosts", answer: hold[[]admin.Host]},
		{route: "GET /api/v1/hosts/{host}", answer: detail},
		{route: "POST /api/v1/hosts/{host}/trust", answer: detail, request: hold[admin.Trust], body: string(trust)},
		{route: "POST /api/v1/hosts/{host}/ssh-key", answer: detail, request: hold[admin.ShownKey], body: string(key)},
		{route: "GET /api/v1/hosts/{host}/ignition", answer: hold[rootfs.Explanation]},
		{route: "POST /api/v1/hosts/{host}/plan", answer: hold[admin.Plan], request: hold[admin.Assignment], body: `{"disk_auto":true}`},
		{route: "PATCH /api/v1/hosts/{host}/profile", answer: detail, request: hold[admin.Assignment], body: `{"disk_auto":true}`},
		{route: "PUT /api/v1/hosts/{host}/power", answer: hold[admin.Power], request: hold[admin.Power], body: `{"on":true}`},
		{route: "GET /api/v1/hosts/{host}/power", answer: hold[admin.Power]},
		{route: "POST /api/v1/hosts/{host}/reboot", answer: detail, request: hold[admin.Override], body: `{}`},
		{route: "GET /api/v1/outage", answer: hold[admin.Outage], query: "?for=off&host=" + m.MAC.String()},
		{route: "POST /api/v1/hosts/{host}/rediscovery", answer: detail, request: hold[admin.Override], body: `{"force":true}`},
		{route: "DELETE /api/v1/hosts/{host}/rediscovery", answer: detail},
		{route: "POST /api/v1/checkout/plan", answer: hold[admin.CheckoutPlan], request: hold[files.Checkout], body: `{"files":[{"path":"profiles/a.yaml","data":""}]}`},
		{route: "GET /api/v1/plans", answer: hold[[]admin.Plan]},
		{route: "GET /api/v1/hosts/{host}/plan", answer: hold[admin.Plan]},
		{route: "POST /api/v1/hosts/{host}/order", answer: detail, request: hold[admin.Agreement], body: `{}`},
		{route: "DELETE /api/v1/hosts/{host}/order", answer: detail},
		{route: "GET /api/v1/hosts/{host}/erasure", answer: hold[admin.Plan], query: "?quick=true"},
		{route: "GET /api/v1/operations", answer: hold[[]ops.Progress]},
		{route: "GET /api/v1/operations/{id}", answer: hold[ops.Progress]},
		{route: "GET /api/v1/cluster", answer: hold[cluster.Status]},
		{route: "GET /api/v1/cluster/prepare", answer: hold[ops.Preparation]},
		{route: "GET /api/v1/cluster/history", answer: hold[[]cluster.History]},
		{route: "GET /api/v1/cluster/report", answer: hold[cluster.Report]},
		{route: "GET /api/v1/cluster/reset", answer: hold[admin.Reset]},
		{route: "POST /api/v1/cluster/reset", answer: hold[admin.Reset], request: hold[admin.Reset], body: plan},
		{route: "GET /api/v1/hosts/{host}/replacement", answer: hold[admin.Plan], query: "?by=02:00:00:00:00:01"},
		{route: "POST /api/v1/hosts/{host}/replacement", answer: detail, request: hold[admin.Replacement], body: `{"by":"02:00:00:00:00:01"}`},
		{route: "GET /api/v1/hosts/{host}/removal", answer: hold[ops.Proposal]},
		{route: "POST /api/v1/hosts/{host}/removal", answer: hold[ops.Progress], request: hold[admin.Removal], body: `{"force":true}`},
		{route: "DELETE /api/v1/hosts/{host}", answer: detail},
	} {
		operation := operations[c.route]
		delete(operations, c.route)
		if (operation.RequestBody != nil) != (c.request != nil) {
			t.Errorf("%s: the file is wrong on whether it takes a body", c.route)
		} else if c.request != nil {
			c.request(t, c.route+" body", operation.RequestBody.Value.Content.Get("application/json").Schema.Value, c.body)
		}
		name := m.MAC.String()
		if strings.HasSuffix(c.route, "/removal") {
			name = "02:00:00:00:00:01" // It has taken over the profile by then.
		}
		r := s.expect(200, strings.NewReplacer("{host}", name, "{format}", "csv", "{id}", operationID).Replace(c.route)+c.query, c.body)
		if content := operation.Responses.Status(200).Value.Content.Get(r.header.Get("Content-Type")); content == nil {
			t.Errorf("%s answers with %s", c.route, r.header.Get("Content-Type"))
		} else if c.answer != nil {
			c.answer(t, c.route, content.Schema.Value, r.body)
		}
	}
	for route := range operations {
		t.Errorf("no answer of %s was checked", route)
	}
	hold[admin.Failure](t, "an error", spec.Components.Schemas["Failure"].Value, s.expect(404, "GET /api/v1/hosts/nobody", "").body)
}

// holdEvents has a host come and go, which gives every kind of event.
func holdEvents(s site, spec *openapi3.T, operation *openapi3.Operation) {
	t := s.t
	resp := s.open("GET /api/v1/events", "")
	defer resp.Body.Close()
	if operation.Responses.Status(200).Value.Content.Get(resp.Header.Get("Content-Type")) == nil {
		t.Errorf("events come as %s", resp.Header.Get("Content-Type"))
	}
	var schemas openapi3.Schemas
	listed, err := json.Marshal(operation.Extensions["x-events"])
	must(t, err)
	must(t, json.Unmarshal(listed, &schemas))
	spec.Components.Schemas["events"] = (&openapi3.Schema{Properties: schemas}).NewRef()
	must(t, openapi3.NewLoader().ResolveRefsIn(spec, nil))
	holders := map[string]holder{
		"hosts": hold[[]admin.Host], "host": hold[admin.Host], "entry": hold[admin.Entry], "cluster": hold[cluster.Status],
		"operation": hold[ops.Progress], "problems": hold[[]files.Problem],
		"gone": hold[struct {
			MAC boot.MAC `json:"mac"`
		}],
	}

	m := s.NewMachine()
	m.Boot()
	s.Write("profiles/spare.yaml", "mac: 02:00:00:00:01:01\nrole: discovery\n")
	s.expect(200, "POST /api/v1/hosts/02:00:00:00:01:01/replacement", `{"by":"02:00:00:00:01:02"}`)
	unseen, lines := maps.Clone(schemas), bufio.NewScanner(resp.Body)
	for len(unseen) > 0 && lines.Scan() {
		name, isEvent := strings.CutPrefix(lines.Text(), "event: ")
		if !isEvent || !lines.Scan() {
			continue
		}
		if schemas[name] == nil || len(schemas) != len(holders) {
			t.Fatalf("there is an event %s, and the file lists %s", name, listed)
		}
		holders[name](t, "event "+name, schemas[name].Value, strings.TrimPrefix(lines.Text(), "data: "))
		if name == "entry" && unseen[name] != nil {
			s.expect(200, "DELETE /api/v1/hosts/"+m.MAC.String(), "")
		}
		delete(unseen, name)
	}
	if len(unseen) > 0 {
		t.Errorf("the stream ended early: %v", lines.Err())
	}
}

// holdErase starts an erase of a machine of its own, and stops it.
func holdErase(s site, operations map[string]*openapi3.Operation) {
	answer := func(route string) *openapi3.Schema {
		return operations[route].Responses.Status(200).Value.Content.Get("application/json").Schema.Value
	}
	const start, stop = "POST /api/v1/hosts/{host}/erasure", "DELETE /api/v1/hosts/{host}/erasure"
	m := s.NewMachine()
	m.Discover()
	path := " /api/v1/hosts/" + m.MAC.String()
	for _, body := range []string{"", `{"disks":[]}`, `{"disks":null}`, `{"disk":"DISK1"}`, `{"plan":""}`} {
		s.expect(400, "POST"+path+"/erasure", body)
	}
	s.expect(400, "POST"+path+"/erasure?disk=DISK1", "{}")
	body := fmt.Sprintf(`{"quick":true,"disks":[%q]}`, m.Hardware.Disks[0].Serial)
	hold[admin.EraseRequest](s.t, start, operations[start].RequestBody.Value.Content.Get("application/json").Schema.Value, body)
	hold[ops.Progress](s.t, start, answer(start), s.expect(200, "POST"+path+"/erasure", body).body)
	m.EraseGuard(m.BootEraser())
	hold[admin.Detail](s.t, "a host that is being erased", answer("GET /api/v1/hosts/{host}"), s.expect(200, "GET"+path, "").body)
	hold[ops.Progress](s.t, stop, answer(stop), s.expect(200, "DELETE"+path+"/erasure", "").body)
	delete(operations, start)
	delete(operations, stop)
}

const showGroup, acceptFiles = "GET /api/v1/failover", "POST /api/v1/failover/acceptance"

// This box's etcd is down. The tests of lab/group have one that runs.
func TestTheOpenAPIFileFitsAGroup(t *testing.T) {
	s := prepare(t, "store: {etcd: {endpoints: [127.213.0.1]}}\n")
	s.Start()
	_, operations := s.spec()
	for _, route := range []string{showGroup, acceptFiles} {
		hold[failover.Status](t, route, operations[route].Responses.Status(200).Value.Content.Get("application/json").Schema.Value, s.expect(200, showGroup, "").body)
	}
	s.expect(503, acceptFiles, "")
}
