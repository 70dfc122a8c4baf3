//go:build real

package clients

import (
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestTellsSystemdAndGuardsAnOpenAdminAddress(t *testing.T) {
	r := newRig(t, "admin: {listen: ':8081', tls: {self_signed: true}}")

	path := filepath.Join(r.bootd.Dir, "notify")
	systemd, err := net.ListenPacket("unixgram", path)
	r.must(err)
	defer systemd.Close()
	r.must(systemd.SetDeadline(time.Now().Add(time.Minute)))
	told := func() string {
		message := make([]byte, 100)
		n, _, err := systemd.ReadFrom(message)
		r.must(err)
		return string(message[:n])
	}
	serve := r.startUnder("env", "BOOTD_ADMIN_TOKEN=", "NOTIFY_SOCKET="+path)
	equal(r, "the first message", told(), "READY=1")

	token := strings.TrimSpace(r.run(r.box, "cat", filepath.Join(r.bootd.Dir, "state", "admin.token")))
	const url = "https://" + server + ":8081"
	operator := r.host(r.network, "198.18.0.100/24")
	curl := []string{"curl", "--disable", "--silent", "--noproxy", "*", "--cacert", filepath.Join(r.bootd.Dir, "state", "admin.pem"), url + "/api/v1/status"}
	matches(r, "the answer without a token", r.run(operator, curl...), "token is missing")
	matches(r, "the answer", r.run(operator, append(curl, "--oauth2-bearer", token)...), `"dashboard":"`+url+`"`)
	r.expect(serve.Log, `"url":"`+url+`"`)

	r.must(serve.Signal(syscall.SIGTERM))
	equal(r, "the last message", told(), "STOPPING=1")
}
