package admin

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"

	"github.com/bootd/bootd/internal/atomicfile"
	"github.com/bootd/bootd/internal/site/config"
)

// tokenFile holds the token that bootd makes when the operator has set none.
const tokenFile = "state/admin.token"

// loadOwnToken takes the token from path, or makes one if that is missing or
// damaged. It never fails, as a cluster needs bootd to start on a full disk too.
func (x *Access) loadOwnToken(path string, log zerolog.Logger) {
	data, err := os.ReadFile(path)
	x.token = strings.TrimSpace(string(data))
	if err == nil && config.ValidToken(x.token) {
		return
	}
	x.token = rand.Text()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn().Err(err).Msg("cannot read the admin token, so another is in use until bootd stops: let bootd's user read the file, or remove it, and restart bootd")
		return
	}
	x.unsaved = path
}

// SaveToken saves a token that bootd has made, unless that is done.
func (x *Access) SaveToken() error {
	if x.unsaved == "" {
		return nil
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(x.unsaved), 0o700), atomicfile.Write(x.unsaved, []byte(x.token+"\n"), 0o600)); err != nil {
		return fmt.Errorf("cannot save the admin token yet (%w): it works, and is saved once the state directory takes it", cause(err))
	}
	x.unsaved = ""
	return nil
}
