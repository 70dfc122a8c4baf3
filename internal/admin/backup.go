package admin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/bootd/bootd/internal/backup"
)

// failureTrailer says why an archive broke off, as the status is long gone.
const failureTrailer = "Bootd-Error"

func (a *API) backup(w http.ResponseWriter, r *http.Request) {
	a.editing.Lock()
	a.Site.Refresh()
	source := backup.Source{Dir: a.Dir, Images: r.URL.Query().Get("images") != "false", Database: a.Store.Copy}
	snapshot, err := source.Capture(time.Now())
	a.editing.Unlock()
	if err != nil {
		fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Trailer", failureTrailer)
	if err := snapshot.Write(w); err != nil {
		visitOf(r).err = err
		w.Header().Set(failureTrailer, err.Error())
	}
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
	if cause := resp.Trailer.Get(failureTrailer); cause != "" {
		return errors.New(cause)
	}
	return nil
}
