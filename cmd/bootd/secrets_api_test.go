package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/bootd/bootd/lab/loopback"
)

// operation is a route of the OpenAPI file, with each URL that its enumerated parameters make.
type operation struct {
	name, method string
	urls         []string
}

// operations gives those below a path before that path's own, so that a host
// is forgotten, and the cluster reset, only after all else has been asked.
func (s *secretSite) operations() (all []operation) {
	type details struct {
		Parameters []struct {
			Name, In string
			Schema   struct{ Enum []string }
		}
	}
	var api struct {
		Paths map[string]struct{ Get, Post, Put, Patch, Delete *details }
	}
	_, text := s.ask(http.MethodGet, "/api/v1/openapi.yaml", tokenMarker, "")
	s.must(yaml.Unmarshal([]byte(text), &api))
	for _, route := range slices.Backward(slices.Sorted(maps.Keys(api.Paths))) {
		item := api.Paths[route]
		methods := map[string]*details{http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodPatch: item.Patch, http.MethodDelete: item.Delete}
		for _, method := range slices.Backward(slices.Sorted(maps.Keys(methods))) {
			if methods[method] == nil {
				continue
			}
			op := operation{name: method + " " + route, method: method, urls: []string{route}}
			for _, p := range methods[method].Parameters {
				for _, value := range p.Schema.Enum {
					if p.In == "path" {
						op.urls = append(op.urls, strings.Replace(route, "{"+p.Name+"}", value, 1))
					}
				}
			}
			all = append(all, op)
		}
	}
	if len(all) == 0 {
		s.Fatalf("no routes in %q", text)
	}
	return all
}

func (s *secretSite) open(method, route, token, body string) *http.Response {
	s.Helper()
	req, err := http.NewRequestWithContext(s.Context(), method, s.site.AdminURL+route, strings.NewReader(body))
	s.must(err)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := s.client.Do(req)
	s.must(err)
	return resp
}

// ask notes an answer with its headers. Of an event stream it takes the first event.
func (s *secretSite) ask(method, route, token, body string) (status int, answer string) {
	s.Helper()
	resp := s.open(method, route, token, body)
	defer resp.Body.Close()
	var text strings.Builder
	for lines := bufio.NewReader(resp.Body); ; {
		line, err := lines.ReadString('\n')
		if text.WriteString(line); err != nil || resp.Header.Get("Content-Type") == "text/event-stream" && strings.HasPrefix(line, "data:") {
			break
		}
	}
	s.note(method+" "+route, fmt.Sprint(resp.Header, text.String()))
	return resp.StatusCode, text.String()
}

// walk asks the routes that read, or else those that change something, of each host.
func (s *secretSite) walk(reading bool, hosts ...*loopback.Machine) {
	bodies := map[string]string{
		"PATCH /api/v1/hosts/{host}/profile":    `{"disk":"auto"}`,
		"PUT /api/v1/hosts/{host}/power":        `{"on":true}`,
		"POST /api/v1/hosts/{host}/replacement": `{"by":"02:00:00:00:00:09"}`,
	}
	queries := map[string]string{"GET /api/v1/hosts/{host}/replacement": "?by=02:00:00:00:00:08", "GET /api/v1/outage": "?for=off&host=" + hosts[0].MAC.String()}
	for _, op := range s.operations() {
		if (op.method == http.MethodGet) != reading {
			continue
		}
		var routes []string
		for _, route := range op.urls {
			for _, m := range hosts {
				routes = append(routes, strings.Replace(route, "{host}", m.MAC.String(), 1)+queries[op.name])
			}
		}
		for _, route := range slices.Compact(routes) {
			if status, _ := s.ask(op.method, route, tokenMarker+"x", ""); status != http.StatusUnauthorized {
				s.Errorf("%s with a wrong token: status %d", op.name, status)
			}
			status, _ := s.ask(op.method, route, tokenMarker, cmp.Or(bodies[op.name], "{}"))
			s.served[op.name] = s.served[op.name] || status == http.StatusOK
		}
	}
}

// followEvents gives a function that notes the whole stream, once bootd has stopped.
func (s *secretSite) followEvents() (finish func()) {
	resp := s.open(http.MethodGet, "/api/v1/events", tokenMarker, "") //nolint:bodyclose // its reader does
	stream := make(chan []byte, 1)
	go func() {
		defer resp.Body.Close()
		data, _ := io.ReadAll(resp.Body) // it ends with the connection
		stream <- data
	}()
	return func() { s.note("the event stream", string(<-stream)) }
}
