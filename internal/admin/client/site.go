package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bootd/bootd/internal/admin"
	"github.com/bootd/bootd/internal/cluster"
	"github.com/bootd/bootd/internal/convert/export"
)

// Status tells how bootd is set up, and what is wrong.
func (c Client) Status(ctx context.Context) (admin.Status, error) {
	return call[admin.Status](ctx, c, http.MethodGet, "/status", nil)
}

// SignIn gives the dashboard's address and its token.
func (c Client) SignIn(ctx context.Context) (admin.SignIn, error) {
	return call[admin.SignIn](ctx, c, http.MethodGet, "/dashboard", nil)
}

// Export gives the site as another program's configuration.
func (c Client) Export(ctx context.Context, format string, o export.Options) (export.Result, error) {
	query := url.Values{"mode": {string(o.Mode)}, "range": o.Ranges, "zone_dir": {o.ZoneDir}, "serial": {fmt.Sprint(o.Serial)}}
	return call[export.Result](ctx, c, http.MethodGet, "/export/"+url.PathEscape(format)+"?"+query.Encode(), nil)
}

// Backup writes an archive of the site.
func (c Client) Backup(ctx context.Context, w io.Writer, images bool) error {
	resp, err := c.request(ctx, http.MethodGet, "/backup?images="+strconv.FormatBool(images), nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(w, resp.Body); err != nil {
		return err
	}
	if cause := resp.Trailer.Get(admin.FailureTrailer); cause != "" {
		return errors.New(cause)
	}
	return nil
}

func (c Client) about(path string) string {
	if c.ClusterName == "" {
		return path
	}
	return path + "?cluster=" + url.QueryEscape(c.ClusterName)
}

// Cluster tells how far the cluster has come.
func (c Client) Cluster(ctx context.Context) (cluster.Status, error) {
	return call[cluster.Status](ctx, c, http.MethodGet, c.about("/cluster"), nil)
}

// Report runs the cluster's sanity checks.
func (c Client) Report(ctx context.Context) (cluster.Report, error) {
	return call[cluster.Report](ctx, c, http.MethodGet, c.about("/cluster/report"), nil)
}

// PlanReset tells what a reset would do.
func (c Client) PlanReset(ctx context.Context) (admin.Reset, error) {
	return call[admin.Reset](ctx, c, http.MethodGet, c.about("/cluster/reset"), nil)
}

// Reset archives the cluster of a plan, and orders its hosts reinstalled.
func (c Client) Reset(ctx context.Context, plan admin.Reset) (admin.Reset, error) {
	return call[admin.Reset](ctx, c, http.MethodPost, c.about("/cluster/reset"), plan)
}
