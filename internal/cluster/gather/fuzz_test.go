package gather

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"io"
	"path"
	"strings"
	"testing"
)

// FuzzBundle takes the tar, as few changes would get past gzip's checksum.
func FuzzBundle(f *testing.F) {
	for _, header := range []tar.Header{
		{Name: "top/a.log", Size: 3}, {Name: "top/large", Size: 200}, {Name: "top/../../a"}, {Name: "/a"}, {Name: `top/..\a`},
		{Name: "top/link", Typeflag: tar.TypeSymlink, Linkname: "/etc"},
	} {
		var data bytes.Buffer
		w := tar.NewWriter(&data)
		err := w.WriteHeader(&header)
		if _, failed := w.Write(make([]byte, header.Size)); errors.Join(err, failed, w.Close()) != nil {
			f.Fatalf("cannot write %+v", header)
		}
		f.Add(data.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var out bytes.Buffer
		a, most := &archive{tar: tar.NewWriter(&out)}, limits{file: 100, total: 1000, entries: 5}
		_ = a.copyFiles("folder", tar.NewReader(bytes.NewReader(data)), most, func(string, error) {})
		if err := cmp.Or(a.err, a.tar.Close()); err != nil {
			t.Fatalf("a machine's archive spoils the bundle: %v", err)
		}
		for entries := tar.NewReader(&out); ; {
			header, err := entries.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil || !strings.HasPrefix(path.Clean(header.Name), "folder/") || header.Typeflag != tar.TypeReg || header.Size > most.file {
				t.Fatalf("the bundle has %+v, %v", header, err)
			}
		}
	})
}
