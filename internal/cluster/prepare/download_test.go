package prepare

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	standin "github.com/bootd/bootd/lab/installer"
)

// publish serves a release whose archive has a README and one program.
func (r *rig) publish(name, script string) (archivePath string) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for _, file := range [][2]string{{"README.md", "read me"}, {name, script}} {
		r.must(files.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))}))
		_, err := files.Write([]byte(file[1]))
		r.must(err)
	}
	r.must(files.Close())
	r.must(zipped.Close())
	const dir = "/okd-project/okd/releases/download/" + standin.Release + "/"
	sums := strings.Repeat("0", 64) + "  release.txt\n"
	for _, system := range []string{"linux-arm64", "linux"} {
		name := "openshift-install-" + system + "-" + standin.Release + ".tar.gz"
		archivePath = dir + name
		sums += r.server.Put(archivePath, archive.Bytes()) + "  " + name + "\n"
	}
	r.server.Put(dir+"sha256sum.txt", []byte(sums))
	return archivePath
}

func TestTheReleasesInstallerIsFetchedOnce(t *testing.T) {
	r := newRig(t, settings+release)
	script := "#!/bin/sh\nexec '" + filepath.Join(r.bin, installerName) + "' \"$@\"\n"
	r.write("old/"+installerName, "#!/bin/sh\necho $0 4.18.0\n")
	t.Setenv("PATH", r.path("old"))
	r.fails("cannot fetch", "sha256sum.txt", "404")
	r.publish("../"+installerName, script)
	r.fails("holds no openshift-install")
	path := r.publish(installerName, script)
	for _, path := range []string{path, strings.Replace(path, "linux", "linux-arm64", 1)} {
		r.server.Put(path, []byte("damaged"))
	}
	r.fails("checksum")

	r.publish(installerName, script)
	r.ok()
	r.has(r.said.String(), "is of release 4.18.0", "assets/installer/"+standin.Release)
	r.must(os.RemoveAll(r.path("cluster")))
	r.server.Requests()
	r.ok()
	if asked := r.server.Requests(); len(asked) > 0 {
		t.Errorf("asked again for %s", asked)
	}
}

func TestNoInstallerAndNoRelease(t *testing.T) {
	r := newRig(t, settings)
	t.Setenv("PATH", t.TempDir())
	r.fails("set cluster.release")
}
