package client

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/admin"
)

func TestARequestThatIsCutOffMayHaveBeenCarriedOut(t *testing.T) {
	for _, sent := range []string{"", `[{"mac":`} {
		dir := t.TempDir()
		if err := os.Mkdir(filepath.Join(dir, "state"), 0o700); err != nil {
			t.Fatal(err)
		}
		l, err := admin.Listen(dir)
		if err != nil {
			t.Fatal(err)
		}
		server := &httptest.Server{Listener: l, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if sent != "" {
				_, _ = w.Write([]byte(sent))
				w.(http.Flusher).Flush()
			}
			panic(http.ErrAbortHandler)
		})}}
		server.Start()
		_, err = Client{Dir: dir}.Hosts(t.Context())
		server.Close()
		if !errors.Is(err, ErrNotRunning) || !strings.Contains(err.Error(), "stopped before it had answered") {
			t.Errorf("after %q: %v", sent, err)
		}
	}
}
