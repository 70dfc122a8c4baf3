package site

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"

	"github.com/vincent-petithory/dataurl"
)

// inlineFile is a file that an Ignition config writes.
type inlineFile struct {
	Path     string
	Contents struct{ Source, Compression string }
}

// filesIn gives the files of a valid Ignition config.
func filesIn(config []byte) []inlineFile {
	var parsed struct {
		Storage struct{ Files []inlineFile }
	}
	_ = json.Unmarshal(config, &parsed) // Ignition's own parser has taken it.
	return parsed.Storage.Files
}

// contents fails for a file that the config does not hold itself, or that
// unpacks to more than limit bytes.
func (f inlineFile) contents(limit int64) ([]byte, error) {
	if f.Contents.Source == "" {
		return nil, nil
	}
	url, err := dataurl.DecodeString(f.Contents.Source)
	if err != nil {
		return nil, errors.New("is fetched from elsewhere: put it in manifests/")
	}
	if f.Contents.Compression == "" {
		return url.Data, nil
	}
	damaged := errors.New("cannot be unpacked: put it in manifests/")
	unpacked, err := gzip.NewReader(bytes.NewReader(url.Data))
	if err != nil {
		return nil, damaged
	}
	data, err := io.ReadAll(io.LimitReader(unpacked, limit+1))
	if err != nil || int64(len(data)) > limit {
		return nil, damaged
	}
	return data, nil
}
