package bmc

import (
	"crypto/ed25519"
	"crypto/rand"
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
	systemsPath = "/redfish/v1/Systems"
	resetPath   = "/Actions/ComputerSystem.Reset"
	infoPath    = "/ResetActionInfo"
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
}

// Serve answers on listener with a new self-signed certificate, until the server is closed.
func (r Redfish) Serve(listener net.Listener) *httptest.Server {
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: r.Handler(), ErrorLog: log.New(io.Discard, "", 0)}}
	server.TLS = &tls.Config{Certificates: []tls.Certificate{selfSigned()}}
	server.StartTLS()
	return server
}

func selfSigned() tls.Certificate {
	public, private, _ := ed25519.GenerateKey(nil) // The system's random source does not fail.
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "bmc"}, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		panic(err) // The template is fixed.
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

type (
	object = map[string]any

	// A system's override is Enabled and Target, which the chassis follows.
	system struct {
		chassis
		service         *Redfish
		path            string
		enabled, target string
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
		s := &system{chassis{Machine: machine}, &r, systemsPath + "/" + strconv.Itoa(i+1), "Disabled", "None"}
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
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("OData-Version", "4.0")
		username, password, _ := request.BasicAuth()
		switch {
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

func (s *system) etag() string {
	return fmt.Sprintf(`"%08x"`, crc32.ChecksumIEEE(fmt.Append(nil, s.IsOn(), s.enabled, s.target)))
}

func (s *system) get(w http.ResponseWriter, request *http.Request) {
	reset := object{"target": s.path + resetPath, "ResetType@Redfish.AllowableValues": s.service.ResetTypes}
	if s.service.ActionInfo {
		reset = object{"target": s.path + resetPath, "@Redfish.ActionInfo": s.path + infoPath}
	}
	w.Header().Set("ETag", s.etag())
	fixed(s.path, "ComputerSystem.v1_5_0.ComputerSystem", object{
		"Id":         strings.TrimPrefix(s.path, systemsPath+"/"),
		"PowerState": map[bool]string{true: "On", false: "Off"}[s.IsOn()],
		"Actions":    object{"#ComputerSystem.Reset": reset},
		"Boot": object{
			"BootSourceOverrideEnabled":                        s.enabled,
			"BootSourceOverrideTarget":                         s.target,
			"BootSourceOverrideTarget@Redfish.AllowableValues": s.service.BootTargets,
		},
	})(w, request)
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
	switch request.Header.Get("If-Match") {
	case "":
		refuse(w, http.StatusPreconditionRequired, "PreconditionRequired", "If-Match is missing.")
		return
	case s.etag(), "*":
	default:
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed", "The ETag is stale.")
		return
	}
	boot, ok := read[map[string]string](w, request, "Boot")
	if !ok {
		return
	}
	enabled, target := s.enabled, s.target
	for property, value := range boot {
		switch {
		case property == "BootSourceOverrideEnabled" && slices.Contains([]string{"Disabled", "Once", "Continuous"}, value):
			enabled = value
		case property == "BootSourceOverrideTarget" && slices.Contains(s.service.BootTargets, value):
			target = value
		default:
			refuse(w, http.StatusBadRequest, "PropertyValueNotInList", property+" cannot be set to "+value+".")
			return
		}
	}
	s.enabled, s.target = enabled, target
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
	s.network = s.enabled != "Disabled" && s.target == "Pxe"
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
	if err != nil {
		refuse(w, http.StatusInternalServerError, "InternalError", err.Error())
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
