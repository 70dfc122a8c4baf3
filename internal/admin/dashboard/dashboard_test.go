package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func request(method, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	Handler().ServeHTTP(answer, httptest.NewRequest(method, path, nil))
	return answer
}

func TestEveryFileHasItsTypeAndThePolicy(t *testing.T) {
	paths := []string{"/"}
	if err := fs.WalkDir(files, "static", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, strings.TrimPrefix(name, "static"))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		answer := request(http.MethodGet, path)
		header := answer.Header()
		if answer.Code != http.StatusOK || answer.Body.Len() == 0 || header.Get("Content-Type") == "" ||
			!strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%s: %d, %d bytes, %v", path, answer.Code, answer.Body.Len(), header)
		}
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/js", "/js/", "/missing.js", "/../dashboard.go", "/static/index.html"} {
		if answer := request(http.MethodGet, path); answer.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, answer.Code)
		}
	}
	if answer := request(http.MethodPost, "/"); answer.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST: %d", answer.Code)
	}
}
