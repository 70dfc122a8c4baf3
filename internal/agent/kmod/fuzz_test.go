package kmod

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"testing"
	"testing/fstest"
)

func FuzzLoader(f *testing.F) {
	f.Add(`[{"name":"a","aliases":["pci:v*d0[1-3]"],"before":["b"]},{"name":"b","after":["a"]}]`, "DRIVER=x\nMODALIAS=pci:v1d02\n")
	f.Add(`[{"name":"a","aliases":["["],"before":["a"]},{"name":"../a"},{"name":"a"}]`, "MODALIAS=a\nMODALIAS=../a")
	root := fstest.MapFS{}
	for _, name := range []string{"a", "b"} {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := io.WriteString(w, name); errors.Join(err, w.Close()) != nil {
			f.Fatal("cannot pack a module")
		}
		root[Path(name)[1:]] = &fstest.MapFile{Data: packed.Bytes()}
	}
	f.Fuzz(func(t *testing.T, index, uevent string) {
		root[IndexPath[1:]] = &fstest.MapFile{Data: []byte(index)}
		root["sys/bus/pci/devices/0/uevent"] = &fstest.MapFile{Data: []byte(uevent)}
		inserted := map[string]int{}
		l, err := NewLoader(root, func(module []byte) error {
			if inserted[string(module)]++; inserted[string(module)] > 1 {
				t.Errorf("%s is loaded twice", module)
			}
			return nil
		})
		if err == nil {
			_ = l.LoadForDevices()
		}
	})
}
