package http

import (
	"context"
	"errors"
	"fmt"
	"net"
	nethttp "net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/bootd/bootd/inventory"
)

// scrapeTimeout leaves time for sleeping disks to spin up.
const scrapeTimeout = time.Minute

// The agent is on the VLAN, so no proxy applies, and it may not send bootd elsewhere.
var scraper = &nethttp.Client{
	Timeout: scrapeTimeout,
	Transport: &nethttp.Transport{
		DialContext:            (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaderBytes,
	},
	CheckRedirect: func(*nethttp.Request, []*nethttp.Request) error { return nethttp.ErrUseLastResponse },
}

// Scrape reads the inventory that a discovery agent serves.
func Scrape(ctx context.Context, agent netip.AddrPort) (*inventory.Inventory, error) {
	req, err := nethttp.NewRequestWithContext(ctx, nethttp.MethodGet, "http://"+agent.String()+"/inventory", nil)
	if err != nil {
		return nil, err
	}
	resp, err := scraper.Do(req)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapped.Err
	}
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != nethttp.StatusOK {
		return nil, fmt.Errorf("the agent answered with status %d", resp.StatusCode)
	}
	return inventory.Read(resp.Body)
}
