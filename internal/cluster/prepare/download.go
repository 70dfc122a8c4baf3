package prepare

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/bootd/bootd/internal/atomicfile"
)

const (
	releaseHost = "https://github.com"
	releasePath = "/okd-project/okd/releases/download/"
	sumsName    = "sha256sum.txt"
)

// download puts the release's installer for this box at a path.
func (j Job) download(ctx context.Context, to string) error {
	release, system := j.Config.Cluster.Release, "linux"
	if runtime.GOARCH != "amd64" {
		system += "-" + runtime.GOARCH
	}
	name := fmt.Sprintf("%s-%s-%s.tar.gz", installerName, system, release)
	sum, err := j.checksum(ctx, release, name)
	if err != nil {
		return err
	}
	archive := filepath.Join(filepath.Dir(to), name)
	if err := j.Fetcher.Download(ctx, releaseHost+releasePath+release+"/"+name, sum, archive); err != nil {
		return err
	}
	if err := unpack(archive, to); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return os.Remove(archive)
}

func (j Job) checksum(ctx context.Context, release, name string) (string, error) {
	host, err := url.Parse(cmp.Or(j.Fetcher.Mirror, releaseHost))
	if err != nil || host.Scheme != "http" && host.Scheme != "https" {
		return "", errors.New("the mirror is not a usable URL: write http[s]://[USER:PASSWORD@]HOST/PATH")
	}
	quiet := j.Fetcher
	quiet.Progress = nil // Its notes would call the file a stream.
	j.Say("Fetching %s.", name)
	sums, err := quiet.Stream(ctx, host.JoinPath(releasePath, release, sumsName).String())
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(sums)) {
		if fields := strings.Fields(line); len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == name {
			return fields[0], nil
		}
	}
	return "", fmt.Errorf("its %s does not list %s", sumsName, name)
}

// unpack takes the one program from the archive, and uses none of its paths.
func unpack(archive, to string) error {
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return errors.New("it holds no " + installerName)
		} else if err != nil {
			return err
		}
		if header.Typeflag == tar.TypeReg && path.Clean(header.Name) == installerName {
			return atomicfile.Create(to, 0o755, func(w io.Writer) error {
				_, err := io.Copy(w, files)
				return err
			})
		}
	}
}
