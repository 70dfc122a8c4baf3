package main

import (
	"io"

	"github.com/bootd/bootd/internal/site"
)

// writeGitignore only warns, as the command has done its job without it.
func (a *app) writeGitignore(stderr io.Writer) {
	if err := site.WriteGitignore(a.dir); err != nil {
		warn(stderr, "%v", err)
	}
}
