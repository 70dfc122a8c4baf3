package agent

import (
	"fmt"
	"net/http"
	"time"

	"github.com/bootd/bootd/inventory"
)

// unseal serves the host's config to coreos-installer, which bootd redirects here, until
// the machine restarts. It returns at once if the guard has proven no TPM.
//
// coreos-installer 0.24 follows redirects, as new_http_client in its src/source.rs keeps
// reqwest's default policy. There http_get tries again after a refused connection or a
// 503, and scripts/coreos-installer-service has it do so without end.
func (a *agent) unseal() error {
	err := a.resumeJob()
	if err != nil || a.tpmSecret == nil {
		return err
	}
	return a.serve(a.hostConfig)
}

// resumeJob takes up the install's URL and the TPM's secret from the guard.
func (a *agent) resumeJob() error {
	if err := a.readInstallURL(); err != nil {
		return err
	}
	job, err := a.readJob()
	if err != nil {
		return fmt.Errorf("this boot has had no go-ahead: %w", err)
	}
	a.tpmSecret = job.TPMSecret
	return nil
}

func (a *agent) serve(config func() ([]byte, error)) error {
	mux := http.NewServeMux()
	mux.Handle("GET /config.ign", a.configHandler(config))
	server := &http.Server{Addr: inventory.UnsealAddress, Handler: mux, ReadTimeout: 30 * time.Second}
	return server.ListenAndServe()
}

func (a *agent) configHandler(get func() ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		config, err := get()
		if err == nil {
			// An installer that went away needs no answer.
			_, _ = w.Write(config)
			return
		}
		a.say("cannot get the config: %v", err)
		if refused(err) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// hostConfig fetches the config of this boot's go-ahead, which is sealed if the guard
// has proven a TPM.
func (a *agent) hostConfig() ([]byte, error) {
	if a.tpmSecret == nil {
		return fetch(a.installURL + "/config.ign")
	}
	sealed, err := fetch(a.installURL + "/config.sealed")
	if err != nil {
		return nil, err
	}
	config, err := a.tpmSecret.Open(sealed)
	if err != nil {
		return nil, refusal{err}
	}
	a.say("the config came sealed to this machine's TPM")
	return config, nil
}

func fetch(address string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return nil, bare(err)
	}
	return send(request)
}
