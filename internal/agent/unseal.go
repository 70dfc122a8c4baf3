package agent

import (
	"fmt"
	"net/http"
	"time"

	"github.com/bootd/bootd/inventory"
)

// maxConfigBytes only keeps a server that never stops from filling the memory.
const maxConfigBytes = 256 << 20

// unseal serves the host's config to coreos-installer, which bootd redirects here, until
// the machine restarts. It returns at once if the guard has proven no TPM.
//
// coreos-installer 0.24 follows redirects, as new_http_client in its src/source.rs keeps
// reqwest's default policy. There http_get tries again after a refused connection or a
// 503, and scripts/coreos-installer-service has it do so without end.
func (a *agent) unseal() error {
	if err := a.readInstallURL(); err != nil {
		return err
	}
	job, err := a.readJob()
	if err != nil {
		return fmt.Errorf("this boot has had no go-ahead: %w", err)
	}
	if job.TPMSecret == nil {
		return nil
	}
	a.tpmSecret = job.TPMSecret
	mux := http.NewServeMux()
	mux.HandleFunc("GET /config.ign", a.serveConfig)
	server := &http.Server{Addr: inventory.UnsealAddress, Handler: mux, ReadTimeout: 30 * time.Second}
	return server.ListenAndServe()
}

func (a *agent) serveConfig(w http.ResponseWriter, r *http.Request) {
	config, err := a.openConfig(r)
	if err == nil {
		a.say("the config came sealed to this machine's TPM")
		// An installer that went away needs no answer.
		_, _ = w.Write(config)
		return
	}
	a.say("cannot get the sealed config: %v", err)
	if refused(err) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	w.WriteHeader(http.StatusServiceUnavailable)
}

func (a *agent) openConfig(installer *http.Request) ([]byte, error) {
	request, err := http.NewRequestWithContext(installer.Context(), http.MethodGet, a.installURL+"/config.sealed", nil)
	if err != nil {
		return nil, bare(err)
	}
	sealed, err := send(request, maxConfigBytes)
	if err != nil {
		return nil, err
	}
	config, err := a.tpmSecret.Open(sealed)
	if err != nil {
		return nil, refusal{err}
	}
	return config, nil
}
