package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzArchive takes the tar, as few changes would get past gzip's checksum.
func FuzzArchive(f *testing.F) {
	for _, header := range []tar.Header{
		{Name: "bootd.yaml", Mode: 0o4755}, {Name: "state/", Typeflag: tar.TypeDir}, {Name: "../outside"}, {Name: "/outside"},
		{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: strings.Repeat("n", 120)},
	} {
		f.Add(unzip(handMade(`{"format":1}`, header)))
	}
	f.Add(unzip(handMade(`{"format":2}`, tar.Header{Name: "a"})))
	f.Fuzz(func(t *testing.T, data []byte) {
		var archive bytes.Buffer
		zipped, _ := gzip.NewWriterLevel(&archive, gzip.NoCompression)
		_, err := zipped.Write(data)
		must(t, errors.Join(err, zipped.Close()))
		m, err := read(t.Context(), &archive, func(header *tar.Header, _ io.Reader) error {
			if !filepath.IsLocal(entryName(header)) || header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeDir {
				t.Errorf("would unpack %+v", header)
			}
			return nil
		})
		if err == nil && m.Format != format {
			t.Errorf("took %+v", m)
		}
	})
}
