package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bootd/bootd/internal/account"
)

var (
	// stayRoot has the commands that write nothing in the site, and either
	// need more than its owner may do or have no use for it.
	stayRoot = append([]string{"export"}, needNoSite...)
	// needNoSite has those that work for a user who may not enter the site.
	needNoSite = []string{"bootd", "doctor", "completion", "help", "version", "schema"}
	// readRootsFiles has those that take files from elsewhere, such as root's home.
	readRootsFiles = []string{"assets", "cluster", "import", "init", "plan", "restore"}
)

// actAsOwner makes root the user who owns the site before a command runs.
// So the service can use each file as soon as it exists, and no link or program
// that the owner has put there gets root's rights.
func (a *app) actAsOwner(cmd *cobra.Command, _ []string) error {
	top := cmd
	for top.HasParent() && top.Parent().HasParent() {
		top = top.Parent()
	}
	// Otherwise each of its files would be reported as a fault of the site.
	if _, err := os.Stat(a.dir + "/."); errors.Is(err, fs.ErrPermission) && !top.Hidden && !slices.Contains(needNoSite, top.Name()) {
		return fmt.Errorf("this user may not look into the site %s: run this with sudo, or name another site with --dir", a.dir)
	}
	// A site that is missing is for the command to make or to report.
	owner, found := account.OwnerOf(a.dir)
	if os.Geteuid() != 0 || !found || owner.UID == 0 || slices.Contains(stayRoot, top.Name()) {
		return nil
	}

	// What is left of root's rights over files belongs to this goroutine alone.
	runtime.LockOSThread()
	var err error
	switch {
	case top.Name() == "backup":
		// It makes the archive's file on this goroutine, and reads the site on another.
		err = owner.BecomeOnOtherThreads()
	case slices.Contains(readRootsFiles, top.Name()):
		err = owner.BecomeReadingAll(a.dir)
	default:
		err = owner.Become()
	}
	if err != nil {
		return fmt.Errorf("cannot act as user %s, who owns %s (%w): run this as that user", owner.Name, a.dir, err)
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error { return explainDenial(run(cmd, args), args, owner.Name) }
	}
	return nil
}

// explainDenial says why root, of all users, was denied a file.
func explainDenial(err error, args []string, owner string) error {
	unreachable := func(arg string) bool {
		_, err := os.Stat(arg)
		return strings.Contains(arg, "/") && errors.Is(err, fs.ErrPermission)
	}
	if err == nil || !strings.Contains(err.Error(), syscall.EACCES.Error()) && !slices.ContainsFunc(args, unreachable) {
		return err
	}
	return fmt.Errorf("%w (root acts here as user %s, who owns the site: put the file where that user can reach it, and `chown` it to that user)", err, owner)
}
