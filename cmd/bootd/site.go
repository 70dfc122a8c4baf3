package main

import (
	"fmt"
	"io"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// createSite is for a command that may be the first to write in the site.
func (a *app) createSite() error {
	if err := config.CreateDir(a.dir); err != nil {
		return fmt.Errorf("cannot create the site directory: %w: name another with --dir, or run as a user who may", err)
	}
	return nil
}

// writeGitignore only warns, as the command has done its job without it.
func (a *app) writeGitignore(stderr io.Writer) {
	if err := site.WriteGitignore(a.dir); err != nil {
		warn(stderr, "%v", err)
	}
}
