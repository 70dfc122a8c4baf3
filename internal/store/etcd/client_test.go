//go:build real

package etcd_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/store/etcd"
	"github.com/bootd/bootd/lab/etcdtest"
)

// makeCertificates runs the script that the manual gives, and names the folder that it has made.
func makeCertificates(t *testing.T, address string) string {
	dir := filepath.Join(t.TempDir(), "certificates")
	if out, err := exec.Command("../../../examples/failover/make-certificates.sh", dir, address).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return dir + "/"
}

func TestAMistakeInTheWayToEtcdIsNamed(t *testing.T) {
	t.Parallel()
	own, other := makeCertificates(t, "127.0.0.1"), makeCertificates(t, "127.0.0.1")
	server := etcdtest.Start(t)
	address := server.Secure(own)
	right := func() *config.Etcd {
		return &config.Etcd{Endpoints: []string{"https://" + address}, Prefix: prefix, CA: own + "ca.crt", Cert: own + "bootd.crt", Key: own + "bootd.key"}
	}
	_, err := etcd.Site{Settings: right()}.Boxes()
	must(t, err)

	for name, c := range map[string]struct {
		mistake func(*config.Etcd)
		want    string
	}{
		"no certificate":           {func(e *config.Etcd) { e.Cert, e.Key = "", "" }, "a `tls.cert` from its own CA"},
		"another CA's certificate": {func(e *config.Etcd) { e.Cert, e.Key = other+"bootd.crt", other+"bootd.key" }, "a `tls.cert` from its own CA"},
		"another key":              {func(e *config.Etcd) { e.Key = other + "bootd.key" }, "a PEM certificate and its key"},
		"another CA":               {func(e *config.Etcd) { e.CA = other + "ca.crt" }, "`tls.ca` must name"},
		"no CA":                    {func(e *config.Etcd) { e.CA = "" }, "`tls.ca` must name"},
		"another name":             {func(e *config.Etcd) { e.Endpoints[0] = strings.Replace(e.Endpoints[0], "127.0.0.1", "localhost", 1) }, "match localhost, so it needs"},
		"a key as the CA":          {func(e *config.Etcd) { e.CA = own + "ca.key" }, "holds no PEM certificate"},
		"http for https":           {func(e *config.Etcd) { e.Endpoints[0] = "http://" + address }, "wants https://"},
		"https for http":           {func(e *config.Etcd) { e.Endpoints[0] = "https://" + server.Address }, "wants http://"},
	} {
		t.Run(name, func(t *testing.T) {
			site := etcd.Site{Settings: right()}
			c.mistake(site.Settings)
			_, err := site.Boxes()
			wantError(t, err, c.want)
			wantError(t, site.Members(t.Context())[0].Fault, c.want)
		})
	}
}
