package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/bootd/bootd/internal/convert/export"
	"github.com/bootd/bootd/internal/ops"
	"github.com/bootd/bootd/internal/site/config"
)

// export takes mode, range (repeated), zone_dir and serial in the query.
func (a *API) export(r *http.Request) (export.Result, error) {
	query := r.URL.Query()
	serial, err := strconv.ParseUint(cmp.Or(query.Get("serial"), "0"), 10, 32)
	if err != nil {
		return export.Result{}, ops.InvalidError{Err: fmt.Errorf("serial %q is not a whole number below 2^32", query.Get("serial"))}
	}
	a.Files.Refresh()
	result, err := export.Write(r.PathValue("format"), export.Collect(a.Core, a.Dir), export.Options{
		Mode: config.Mode(query.Get("mode")), Ranges: query["range"], ZoneDir: query.Get("zone_dir"), Serial: uint32(serial),
	})
	if err != nil {
		return export.Result{}, ops.InvalidError{Err: err}
	}
	if due := a.Health().RestartDue; len(due) > 0 {
		result.Notes = append(result.Notes, "this lacks the changes to "+strings.Join(due, ", ")+": restart bootd, and export again")
	}
	return result, nil
}
