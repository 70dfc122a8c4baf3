package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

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
	if err := x.saveToken(path); err != nil {
		log.Warn().Err(err).Msg("cannot save the admin token yet; it works, and is saved once the state directory takes it")
		x.unsaved = path
	}
}

func (x *Access) saveToken(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(x.token+"\n"), 0o600)
}

// saveTokenLater returns once the token needs no more saving, or ctx has ended.
func (x *Access) saveTokenLater(ctx context.Context) {
	for x.unsaved != "" && x.saveToken(x.unsaved) != nil {
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return
		}
	}
}
