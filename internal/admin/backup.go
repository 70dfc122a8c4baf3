package admin

import (
	"net/http"
	"time"

	"github.com/bootd/bootd/internal/backup"
	"github.com/bootd/bootd/internal/fleet"
)

// FailureTrailer says why an archive broke off, as the status is long gone.
const FailureTrailer = "Bootd-Error"

func (a *API) backup(w http.ResponseWriter, r *http.Request) {
	source := backup.Source{Dir: a.Dir, Images: r.URL.Query().Get("images") != "false", Database: a.Database}
	var snapshot *backup.Snapshot
	var err error
	a.Ops.Quiesce(func() {
		a.Files.Refresh()
		// It would have one box's store with another's files.
		if hold := a.Fleet.Hold(); hold.Code != "" {
			err = fleet.Refuse("no backup was made, as %s", hold)
			return
		}
		snapshot, err = source.Capture(time.Now())
	})
	if err != nil {
		fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Trailer", FailureTrailer)
	if err := snapshot.Write(w); err != nil {
		visitOf(r).err = err
		w.Header().Set(FailureTrailer, err.Error())
	}
}
