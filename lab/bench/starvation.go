package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/bootd/bootd/lab/hall"
)

// A service is one small request to something that a cluster depends on.
type service struct {
	name string
	ask  func() error
}

func (t *track) services() []service {
	next := 1 << 20
	return []service{
		{"a new lease", func() error {
			next++
			_, err := t.hall.Machines(next, 1)[0].Lease(t.ctx, hall.Linux)
			return err
		}},
		{"a DNS answer", t.askDNS},
		{"a page through the balancer", t.askBalancer},
	}
}

func (t *track) askDNS() error {
	conn, err := t.client.Dial(t.ctx, "udp", boxAddress+":53")
	if err != nil {
		return err
	}
	defer conn.Close()
	answer, _, err := new(dns.Client).ExchangeWithConn(new(dns.Msg).SetQuestion("api-int."+domain+".", dns.TypeA), &dns.Conn{Conn: conn})
	if err == nil && len(answer.Answer) != 1 {
		err = fmt.Errorf("the DNS answer is %s", answer)
	}
	return err
}

func (t *track) askBalancer() error {
	_, err := get(t.ctx, &http.Transport{DialContext: t.client.Dial, DisableKeepAlives: true}, ingress+pagePath)
	return err
}

func get(ctx context.Context, transport *http.Transport, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s", url, resp.Status)
	}
	return string(body), err
}

// starvation times the services while downloads take all of the processor.
func starvation(t *track) error {
	site, err := t.balancedSite(clusterSettings)
	if err != nil {
		return err
	}
	if err := site.Serve(t.ctx); err != nil {
		return err
	}
	if err := t.eventually(t.fetchPage); err != nil {
		return err
	}
	t.trial *= time.Duration(t.rounds)
	downloading, done := context.WithCancel(t.ctx)
	defer done()
	var (
		asking    errgroup.Group
		services  = t.services()
		waits     = make([][]float64, len(services))
		megabytes float64
	)
	for i, s := range services {
		asking.Go(func() error {
			for ; downloading.Err() == nil; time.Sleep(20 * time.Millisecond) {
				start := time.Now()
				if err := s.ask(); err != nil {
					return fmt.Errorf("%s: %w", s.name, err)
				}
				waits[i] = append(waits[i], float64(time.Since(start).Microseconds())/1000)
			}
			return nil
		})
	}
	asking.Go(func() (err error) {
		defer done()
		megabytes, err = t.megabytes("--connections", "200", bootPort+imagePath)()
		return err
	})
	if err := asking.Wait(); err != nil {
		return err
	}
	fmt.Printf("While 200 clients download %.0f MB/s:\n", megabytes)
	for i, s := range services {
		fmt.Printf("  %-28s median %5.1f ms, slowest %5.1f ms of %d\n", s.name, median(waits[i]), slices.Max(waits[i]), len(waits[i]))
	}
	return nil
}
