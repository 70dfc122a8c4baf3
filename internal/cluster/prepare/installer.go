package prepare

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const installerName = "openshift-install"

var (
	logLine = regexp.MustCompile(`level=(\w+) msg=(.*)`)
	// The first line starts with the program's path, which may have spaces.
	versionLine = regexp.MustCompile(`^.+ (\S+)\n`)
	archLine    = regexp.MustCompile(`(?m)^release architecture (\S+)`)
)

// installer is an openshift-install that has told its version.
type installer struct {
	path, release string
	// arch is that of the nodes that it installs by default.
	arch    boot.Arch
	secrets []string
	say     func(format string, args ...any)
}

// findInstaller tries the setting, the cache and PATH, and then downloads.
func (j Job) findInstaller(ctx context.Context) (installer, error) {
	cluster := j.Config.Cluster
	if cluster.Installer != "" {
		tool, err := j.tryInstaller(ctx, cluster.Installer)
		if err != nil {
			return tool, badInstallerSetting(err)
		}
		return tool, nil
	}
	var candidates []string
	cached := filepath.Join(j.Dir, "assets", "installer", cluster.Release, installerName)
	if _, err := os.Stat(cached); err == nil && cluster.Release != "" {
		candidates = append(candidates, cached)
	}
	if path, err := exec.LookPath(installerName); err == nil {
		candidates = append(candidates, path)
	}
	for _, path := range candidates {
		tool, err := j.tryInstaller(ctx, path)
		if err == nil || ctx.Err() != nil {
			return tool, err
		}
		j.Say("warning: %v", err)
	}
	if cluster.Release == "" {
		return installer{}, errNoInstaller
	}
	if err := j.download(ctx, cached); err != nil {
		return installer{}, fmt.Errorf("cannot fetch openshift-install for cluster.release %s (cluster.installer can name one that you have): %w", cluster.Release, err)
	}
	tool, err := j.tryInstaller(ctx, cached)
	if err != nil {
		return tool, fmt.Errorf("%w: set cluster.installer to one of that release that runs on this box", err)
	}
	return tool, nil
}

func (j Job) tryInstaller(ctx context.Context, path string) (installer, error) {
	tool := installer{path: path, arch: boot.AMD64, say: j.Say}
	out, err := tool.run(ctx, "version")
	if err != nil {
		return tool, err
	}
	match := versionLine.FindSubmatch(out)
	if match == nil {
		return tool, fmt.Errorf("%s does not tell its version", path)
	}
	tool.release = string(match[1])
	if want := j.Config.Cluster.Release; want != "" && tool.release != want {
		return tool, fmt.Errorf("%s is of release %s, and cluster.release is %s", path, yamlfile.Printable(tool.release, 80), want)
	}
	if match := archLine.FindSubmatch(out); match != nil {
		if arch, err := boot.ParseArch(string(match[1])); err == nil {
			tool.arch = arch
		}
	}
	return tool, nil
}

// run gives a command's output, passes on its warnings, and fails in the
// installer's own words.
func (t installer) run(ctx context.Context, args ...string) ([]byte, error) {
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, t.path, args...)
	cmd.Stderr, cmd.WaitDelay = &log, time.Second
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, errStopped
	}
	var faults []string
	for line := range strings.Lines(censor(log.String(), t.secrets)) {
		switch level, message := parseLog(strings.TrimSpace(line)); {
		case level == "warning":
			t.say("%s: %s", installerName, message)
		case level != "info" && level != "debug" && message != "":
			faults = append(faults, message)
		}
	}
	if err != nil {
		said := strings.Join(append([]string{err.Error()}, faults...), ": ")
		return nil, fmt.Errorf("`%s %s` failed: %s", t.path, strings.Join(args[:min(len(args), 2)], " "), yamlfile.Printable(said, 2000))
	}
	return out, nil
}

// parseLog reads a line as the installer logs it to a pipe. Any other line,
// such as a crash's, has no level.
func parseLog(line string) (level, message string) {
	match := logLine.FindStringSubmatch(line)
	if match == nil {
		return "", line
	}
	if unquoted, err := strconv.Unquote(match[2]); err == nil {
		return match[1], unquoted
	}
	return match[1], match[2]
}
