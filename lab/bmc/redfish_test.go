package bmc

import (
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestRedfishIsStrict(t *testing.T) {
	const (
		system = systemsPath + "/1"
		reset  = system + resetPath
		once   = `{"Boot":{"BootSourceOverrideEnabled":"Once","BootSourceOverrideTarget":"Pxe"}}`
	)
	machine := new(Recorder)
	service := Redfish{Login: Login{"u", "p"}, Machines: []Machine{machine}}.Handler()
	for _, step := range []struct {
		method, path, password, ifMatch, body string
		want                                  int
	}{
		{"GET", "/redfish/v1/", "", "", "", 200},
		{"GET", system, "wrong", "", "", 401},
		{"GET", systemsPath + "/2", "p", "", "", 404},
		{"PATCH", system, "p", "", once, 428},
		{"PATCH", system, "p", `"stale"`, once, 412},
		{"PATCH", system, "p", "*", strings.Replace(once, "Pxe", "PXE", 1), 400},
		{"PATCH", system, "p", "*", strings.Replace(once, "Boot", "boot", 1), 400},
		{"PATCH", system, "p", "*", `{"Boot":{"BootSourceOverrideMode":"UEFI"}}`, 400},
		{"PATCH", system, "p", "*", once, 204},
		{"POST", reset, "p", "", `{"ResetType":"ForceRestart"}`, 409},
		{"POST", reset, "p", "", `{"ResetType":"ForceOn"}`, 400},
		{"POST", reset, "p", "", `{"ResetType":"On"}`, 204},
		{"POST", reset, "p", "", `{"ResetType":"On"}`, 409},
		{"POST", reset, "p", "", `{"ResetType":"ForceRestart"}`, 204},
		{"PATCH", system, "p", "*", strings.Replace(once, "Once", "Continuous", 1), 204},
		{"POST", reset, "p", "", `{"ResetType":"ForceRestart"}`, 204},
		{"POST", reset, "p", "", `{"ResetType":"ForceRestart"}`, 204},
	} {
		request := httptest.NewRequest(step.method, step.path, strings.NewReader(step.body))
		request.SetBasicAuth("u", step.password)
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("If-Match", step.ifMatch)
		response := httptest.NewRecorder()
		service.ServeHTTP(response, request)
		if response.Code != step.want {
			t.Errorf("%v: got %d %s", step, response.Code, response.Body)
		}
	}
	if want := []string{"network", "off", "disk", "off", "network", "off", "network"}; !slices.Equal(machine.Events(), want) {
		t.Errorf("got %v, want %v", machine.Events(), want)
	}
}
