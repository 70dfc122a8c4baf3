// Package mirror stands in for the servers that SCOS and CentOS Stream come from.
package mirror

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// Fault answers a request for a file in the server's place, or declines to.
type Fault func(w http.ResponseWriter, r *http.Request, file []byte) (answered bool)

// Server serves files on loopback, with Range.
type Server struct {
	URL string

	mu       sync.Mutex
	files    map[string][]byte
	fault    Fault
	requests []string
}

// New starts a server that ends with the test.
func New(t testing.TB) *Server {
	s := &Server{files: map[string][]byte{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	file, ok := s.files[r.URL.Path]
	fault := s.fault
	s.requests = append(s.requests, strings.TrimSpace(r.URL.Path+" "+r.Header.Get("Range")))
	s.mu.Unlock()
	if !ok {
		http.NotFound(w, r)
	} else if fault == nil || !fault(w, r, file) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file))
	}
}

// Break puts a fault in force; nil ends it.
func (s *Server) Break(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Requests gives the path and Range of each request since the last call.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

// Put serves a file, and gives its SHA-256 checksum.
func (s *Server) Put(path string, file []byte) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = file
	return fmt.Sprintf("%x", sha256.Sum256(file))
}

// Contents gives 100 kB that depend on seed alone.
func Contents(seed string) []byte {
	data := make([]byte, 100_000)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(seed))).Read(data)
	return data
}

// SCOS serves a build for both architectures under prefix, each file holding
// the [Contents] of its name. It gives a stream that places the build at origin.
func (s *Server) SCOS(origin, prefix, build string) []byte {
	var arches []string
	for _, arch := range []string{"x86_64", "aarch64"} {
		var parts []string
		for _, part := range [][2]string{{"kernel", ""}, {"initramfs", ".img"}, {"rootfs", ".img"}} {
			name := fmt.Sprintf("scos-%s-live-%s.%s%s", build, part[0], arch, part[1])
			path := fmt.Sprintf("/builds/%s/%s/%s", build, arch, name)
			parts = append(parts, fmt.Sprintf(`%q:{"location":%q,"sha256":%q}`, part[0], origin+path, s.Put(prefix+path, Contents(name))))
		}
		arches = append(arches, fmt.Sprintf(`%q:{"artifacts":{"metal":{"release":%q,"formats":{"pxe":{%s}}}}}`, arch, build, strings.Join(parts, ",")))
	}
	return fmt.Appendf(nil, `{"stream":"c9s","architectures":{%s}}`, strings.Join(arches, ","))
}

// CentOS serves the compose of a time in place of any other, each file holding
// the [Contents] of its path in the tree and that time. It gives the tree's URL.
func (s *Server) CentOS(arch string, stamp int) string {
	tree, info := "/9-stream/BaseOS/"+arch+"/os/", "[checksums]\n"
	for _, name := range []string{"images/install.img", "images/pxeboot/initrd.img", "images/pxeboot/vmlinuz"} {
		info += fmt.Sprintf("%s = sha256:%s\n", name, s.Put(tree+name, Contents(fmt.Sprint(name, stamp))))
	}
	s.Put(tree+".treeinfo", fmt.Appendf(nil, "%s\n[release]\nname = CentOS Stream\nversion = 9\n\n[tree]\narch = %s\nbuild_timestamp = %d\n", info, arch, stamp))
	return s.URL + tree
}
