package appliance

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/bootd/bootd/internal/site/config"
)

// Lock claims a site directory for this process, creating it if need be. The
// lock is on the directory itself, so it needs no space and outlasts state/.
func Lock(dir string) (io.Closer, error) {
	if err := config.CreateDir(dir); err != nil {
		return nil, err
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return f, nil
	}
	_ = f.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("another `bootd serve` is already running in %s: stop it first, or name another site with --dir", dir)
	}
	return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
}
