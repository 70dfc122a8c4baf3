package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/bootd/bootd/internal/site/config"
)

// tries has the time that each try of a request gets. Together they outlast an
// election, which takes etcd up to 2 s by default.
var tries = []time.Duration{time.Second, time.Second, 2 * time.Second}

// member is a connection to one endpoint. clientv3's own client would keep sending a
// share of the requests to a dead member, and report a refused certificate as a timeout.
type member struct {
	clientv3.KV
	conn *grpc.ClientConn
}

// dial reads the certificates each time, so that new ones need no restart.
func dial(settings *config.Etcd, endpoint string) (*member, error) {
	scheme, address, _ := strings.Cut(endpoint, "://")
	security := insecure.NewCredentials()
	if scheme == "https" {
		trust, err := LoadTLS(settings)
		if err != nil {
			return nil, err
		}
		security = credentials.NewTLS(trust)
	}
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(security), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	return &member{clientv3.NewKVFromKVClient(pb.NewKVClient(conn), nil), conn}, nil
}

// LoadTLS reads the certificates that the settings name.
func LoadTLS(settings *config.Etcd) (*tls.Config, error) {
	trust := &tls.Config{}
	if settings.Cert != "" {
		pair, err := tls.LoadX509KeyPair(settings.Cert, settings.Key)
		if err != nil {
			return nil, fmt.Errorf("store.etcd.tls: %w: `cert` and `key` must name a PEM certificate and its key, which bootd's user can read", err)
		}
		trust.Certificates = []tls.Certificate{pair}
	}
	if settings.CA == "" {
		return trust, nil
	}
	bundle, err := os.ReadFile(settings.CA)
	if err != nil {
		return nil, fmt.Errorf("store.etcd.tls: %w: `ca` must name a file that bootd's user can read", err)
	}
	trust.RootCAs = x509.NewCertPool()
	if !trust.RootCAs.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("store.etcd.tls: %s holds no PEM certificate: `ca` must name that of etcd's CA", settings.CA)
	}
	return trust, nil
}

// client stays with one member until that fails it. It is not safe for concurrent use.
type client struct {
	settings *config.Etcd
	// current is the index of the endpoint in use, and member is nil until that is dialled.
	current int
	member  *member
}

// call runs a request that is safe to repeat, on one member after another.
func (c *client) call(request func(context.Context, *member) error) (err error) {
	var endpoint string
	for _, timeout := range tries {
		endpoint = c.settings.Endpoints[c.current]
		if c.member == nil {
			c.member, err = dial(c.settings, endpoint)
			if err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		err = request(ctx, c.member)
		cancel()
		if err == nil {
			return nil
		}
		c.close()
		c.current = (c.current + 1) % len(c.settings.Endpoints)
	}
	return fmt.Errorf("etcd at %s: %s: `bootd doctor` checks each member, and most of them must work", endpoint, describe(err))
}

func (c *client) close() {
	if c.member != nil {
		_ = c.member.conn.Close() // It fails only if it is closed already.
		c.member = nil
	}
}

// refusals are what a client sees of a member that ends a connection at its start.
var refusals = regexp.MustCompile(`broken pipe|connection reset|server preface|bad certificate|certificate required|unknown certificate`)

// noTLS is what a client sees of a port that cannot read the start of TLS.
var noTLS = regexp.MustCompile(`handshake failed: .*(EOF|connection reset|does not look like a TLS handshake)`)

// describe gives the cause in place of gRPC's words, where it can be told.
func describe(err error) string {
	switch text := status.Convert(err).Message(); {
	case strings.Contains(text, context.DeadlineExceeded.Error()), strings.Contains(text, "no leader"):
		return "no answer in time, as when etcd has no majority"
	case strings.Contains(text, "connection refused"):
		return "connection refused"
	case strings.Contains(text, "signed by unknown authority"):
		return "its certificate is from a CA that bootd does not know, so `tls.ca` must name that CA's certificate"
	case strings.Contains(text, "x509: "):
		_, why, _ := strings.Cut(text, "x509: ")
		return "its " + strings.TrimSuffix(why, `"`) + ", so it needs a current one that names this endpoint"
	case noTLS.MatchString(text):
		return "it speaks no TLS on that port, and so wants http://"
	case refusals.MatchString(text):
		return "it ends the connection, as when it wants https://, a `tls.cert` from its own CA, or its client port, which is 2379 by default"
	default:
		return text
	}
}
