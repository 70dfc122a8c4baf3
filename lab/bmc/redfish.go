package bmc

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"mime"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	systemsPath  = "/redfish/v1/Systems"
	resetPath    = "/Actions/ComputerSystem.Reset"
	settingsPath = "/Settings"
	infoPath     = "/ResetActionInfo"
)

// Redfish stands in for a Redfish service (DMTF DSP0266) with basic
// authentication. Where the standard lets a service refuse, it does.
type Redfish struct {
	Login Login
	// Machines are the systems 1, 2 and so on.
	Machines []Machine
	// ResetTypes are the allowable ones, by default On, ForceOff, ForceRestart and GracefulShutdown.
	ResetTypes []string
	// ActionInfo lists them in a resource of their own, as OpenBMC does.
	ActionInfo bool
	// BootTargets are the allowable ones, by default None, Pxe and Hdd.
	BootTargets []string
	// Identities are those of the first Machines. The others show none.
	Identities []Identity
	Quirks     []Quirk
}

// Serve answers on listener with a new self-signed certificate, until the server is closed.
func (r Redfish) Serve(listener net.Listener) *httptest.Server {
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: r.Handler(), ErrorLog: log.New(io.Discard, "", 0)}}
	_, key, _ := ed25519.GenerateKey(nil) // The system's random source does not fail.
	server.TLS = &tls.Config{Certificates: []tls.Certificate{selfSigned(key)}}
	if r.has(RSAOnly) {
		key, _ := rsa.GenerateKey(rand.Reader, 2048)
		server.TLS = &tls.Config{
			Certificates: []tls.Certificate{selfSigned(key)},
			MaxVersion:   tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_256_GCM_SHA384},
		}
	}
	server.StartTLS()
	return server
}

func selfSigned(private crypto.Signer) tls.Certificate {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "bmc"}, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		panic(err) // The template is fixed.
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

type (
	object = map[string]any

	// A system's override is enabled, target and mode, which the chassis follows.
	system struct {
		chassis
		service               *Redfish
		path                  string
		identity              Identity
		enabled, target, mode string
		patches               int
	}
)

func link(path string) object { return object{"@odata.id": path} }

// Handler gives a service in its initial state.
func (r Redfish) Handler() http.Handler {
	if r.ResetTypes == nil {
		r.ResetTypes = []string{"On", "ForceOff", "ForceRestart", "GracefulShutdown"}
	}
	if r.BootTargets == nil {
		r.BootTargets = []string{"None", "Pxe", "Hdd"}
	}
	mux := http.NewServeMux()
	members := []object{}
	for i, machine := range r.Machines {
		s := &system{chassis: chassis{Machine: machine}, service: &r, path: systemsPath + "/" + strconv.Itoa(i+1), enabled: "Disabled", target: "None", mode: "UEFI"}
		if i < len(r.Identities) {
			s.identity = r.Identities[i]
		}
		if r.has(SettingsOnly, SettingsWithoutBoot) {
			mux.HandleFunc("GET "+s.path+settingsPath, s.getSettings)
			mux.HandleFunc("PATCH "+s.path+settingsPath, s.patch)
		}
		members = append(members, link(s.path))
		mux.HandleFunc("GET "+s.path, s.get)
		mux.HandleFunc("PATCH "+s.path, s.patch)
		mux.HandleFunc("POST "+s.path+resetPath, s.post)
		mux.Handle("GET "+s.path+infoPath, fixed(s.path+infoPath, "ActionInfo.v1_1_2.ActionInfo", object{
			"Id":         "ResetActionInfo",
			"Parameters": []object{{"Name": "ResetType", "Required": true, "DataType": "String", "AllowableValues": r.ResetTypes}},
		}))
	}
	mux.Handle("GET "+systemsPath, fixed(systemsPath, "ComputerSystemCollection.ComputerSystemCollection", object{
		"Members": members, "Members@odata.count": len(members),
	}))
	root := fixed("/redfish/v1/", "ServiceRoot.v1_5_0.ServiceRoot", object{
		"Id": "RootService", "RedfishVersion": "1.6.0", "Systems": link(systemsPath),
	})

	var mu sync.Mutex
	seen := map[string]int{}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("OData-Version", "4.0")
		username, password, _ := request.BasicAuth()
		switch {
		case r.busy(w, request, seen):
		case request.Method == http.MethodGet && strings.TrimSuffix(request.URL.Path, "/") == "/redfish/v1":
			root(w, request)
		case (Login{username, password}) != r.Login:
			w.Header().Set("WWW-Authenticate", `Basic realm="Redfish"`)
			refuse(w, http.StatusUnauthorized, "NoValidSession", "The login is wrong.")
		default:
			mux.ServeHTTP(w, request)
		}
	})
}

func fixed(path, schema string, body object) http.HandlerFunc {
	body["@odata.id"], body["@odata.type"], body["Name"] = path, "#"+schema, path
	return func(w http.ResponseWriter, _ *http.Request) { send(w, http.StatusOK, body) }
}

func send(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, id, message string) {
	send(w, status, object{"error": object{
		"code": "Base.1.8.GeneralError", "message": "See ExtendedInfo.",
		"@Message.ExtendedInfo": []object{{"MessageId": "Base.1.8." + id, "Message": message}},
	}})
}

func (s *system) etag(path string) string {
	return fmt.Sprintf(`"%08x"`, crc32.ChecksumIEEE(fmt.Append(nil, path, s.IsOn(), s.enabled, s.target, s.mode)))
}

func (s *system) override() object {
	return object{"BootSourceOverrideEnabled": s.enabled, "BootSourceOverrideTarget": s.target, "BootSourceOverrideMode": s.mode}
}

func (s *system) get(w http.ResponseWriter, request *http.Request) {
	reset := object{"target": s.path + resetPath}
	if s.service.ActionInfo {
		reset["@Redfish.ActionInfo"] = s.path + infoPath
	} else if !s.service.has(HidesResetTypes) {
		reset["ResetType@Redfish.AllowableValues"] = s.service.ResetTypes
	}
	boot := s.override()
	if s.service.has(SettingsOnly) { // The override is pending until the next boot.
		boot["BootSourceOverrideEnabled"], boot["BootSourceOverrideTarget"] = "Disabled", "None"
	}
	boot["BootSourceOverrideTarget@Redfish.AllowableValues"] = s.service.BootTargets
	body := object{
		"Id":         strings.TrimPrefix(s.path, systemsPath+"/"),
		"PowerState": map[bool]string{true: "On", false: "Off"}[s.IsOn()],
		"Actions":    object{"#ComputerSystem.Reset": reset},
		"Boot":       boot,
		"UUID":       s.identity.UUID, "SerialNumber": s.identity.Serial, "SKU": s.identity.SKU,
	}
	if s.service.has(SettingsOnly, SettingsWithoutBoot) {
		body["@Redfish.Settings"] = object{"SettingsObject": link(s.path + settingsPath)}
	}
	if s.service.has(WrongTypes) {
		body["@odata.etag"], body["SKU"], body["MemorySummary"] = 5, 7, "none"
		boot["BootSourceOverrideTarget@Redfish.AllowableValues"] = []object{{"Value": "Pxe"}}
		reset["ResetType@Redfish.AllowableValues"] = strings.Join(s.service.ResetTypes, ",")
	}
	s.show(w, request, body)
}

func (s *system) getSettings(w http.ResponseWriter, request *http.Request) {
	boot := object{"BootOrder": []string{"Boot0001"}}
	if s.service.has(SettingsOnly) {
		boot = s.override()
	}
	s.show(w, request, object{"Id": "Settings", "Boot": boot})
}

func (s *system) show(w http.ResponseWriter, request *http.Request, body object) {
	w.Header().Set("ETag", s.shownETag(request))
	fixed(request.URL.Path, "ComputerSystem.v1_5_0.ComputerSystem", body)(w, request)
}

// read decodes into maps, since a struct would take a property in any case.
func read[T any](w http.ResponseWriter, request *http.Request, only string) (value T, ok bool) {
	if kind, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")); kind != "application/json" {
		refuse(w, http.StatusUnsupportedMediaType, "HeaderInvalid", "The body must be application/json.")
		return value, false
	}
	var body map[string]T
	err := json.NewDecoder(request.Body).Decode(&body)
	if value, ok = body[only]; err != nil || !ok || len(body) != 1 {
		refuse(w, http.StatusBadRequest, "MalformedJSON", "The body must hold "+only+" and nothing else.")
		return value, false
	}
	return value, true
}

func (s *system) patch(w http.ResponseWriter, request *http.Request) {
	tag := request.Header.Get("If-Match")
	taken := slices.Contains(s.takenETags(request.URL.Path), tag)
	switch {
	case !taken && tag == "":
		refuse(w, http.StatusPreconditionRequired, "PreconditionRequired", "If-Match is missing.")
		return
	case !taken:
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed", "The ETag is stale.")
		return
	case (request.URL.Path != s.path) != s.service.has(SettingsOnly):
		refuse(w, http.StatusBadRequest, "PropertyNotWritable", "Boot cannot be written here.")
		return
	case s.service.has(InPOST) && s.IsOn():
		refuseByCode(w, "iLO.2.37.UnableToModifyDuringSystemPOST")
		return
	}
	boot, ok := read[map[string]string](w, request, "Boot")
	if !ok {
		return
	}
	if s.service.has(NeedsMode) && boot["BootSourceOverrideMode"] == "" {
		refuse(w, http.StatusBadRequest, "PropertyMissing", "The property BootSourceOverrideMode is a required property.")
		return
	}
	enabled, target, mode := s.enabled, s.target, s.mode
	if s.service.has(ForgetsMode) {
		mode = "Legacy"
	}
	for property, value := range boot {
		switch {
		case property == "BootSourceOverrideEnabled" && slices.Contains([]string{"Disabled", "Once", "Continuous"}, value):
			enabled = value
		case property == "BootSourceOverrideTarget" && slices.Contains(s.service.BootTargets, value):
			target = value
		case property == "BootSourceOverrideMode" && s.service.has(ForgetsMode, NeedsMode, StuckInLegacy) && (value == "UEFI" || value == "Legacy"):
			mode = value
		default:
			refuse(w, http.StatusBadRequest, "PropertyValueNotInList", property+" cannot be set to "+value+".")
			return
		}
	}
	s.patches++
	if s.service.has(DropsEveryOverride) || s.service.has(DropsFirstOverride) && s.patches == 1 {
		enabled = "Disabled"
	}
	if s.service.has(StuckInLegacy) {
		mode = "Legacy"
	}
	s.enabled, s.target, s.mode = enabled, target, mode
	w.WriteHeader(http.StatusNoContent)
}

func (s *system) post(w http.ResponseWriter, request *http.Request) {
	kind, ok := read[string](w, request, "ResetType")
	if !ok {
		return
	}
	if !slices.Contains(s.service.ResetTypes, kind) {
		refuse(w, http.StatusBadRequest, "ActionParameterValueNotInList", kind+" is not allowed.")
		return
	}
	if kind == "PushPowerButton" {
		kind = map[bool]string{true: "GracefulShutdown", false: "On"}[s.IsOn()]
	}
	starts, stops := kind == "On" || kind == "ForceOn", kind == "ForceOff" || kind == "GracefulShutdown"
	if starts == s.IsOn() {
		refuse(w, http.StatusConflict, "ResourceInUse", kind+" does not apply in this power state.")
		return
	}
	s.network = s.enabled != "Disabled" && s.target == "Pxe" && s.mode == "UEFI"
	if s.enabled == "Once" && !stops {
		s.enabled = "Disabled"
	}
	var err error
	switch {
	case kind == "GracefulShutdown":
		err = s.shutdown()
	case starts || stops:
		err = s.switchTo(starts)
	default:
		err = s.reset()
	}
	switch {
	case err != nil:
		refuse(w, http.StatusInternalServerError, "InternalError", err.Error())
	case s.service.has(FailsAfterReset):
		refuse(w, http.StatusInternalServerError, "InternalError", "The request failed.")
	case s.service.has(HangsUpOnReset):
		panic(http.ErrAbortHandler)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}
