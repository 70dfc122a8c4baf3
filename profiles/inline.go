package profiles

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6/types"
	"github.com/vincent-petithory/dataurl"
)

// Outline gives as much of an Ignition config as can be read, with no check and
// no change of version. Every spec 3.x is a subset of the newest.
func Outline(config []byte) (outline types.Config) {
	_ = json.Unmarshal(config, &outline) // It passes over a value of the wrong type.
	return outline
}

// Inline gives what a resource holds in its data URL, unpacked. It gives nil for a
// resource with no source, and fails if there are more than limit bytes.
func Inline(r types.Resource, limit int64) ([]byte, error) {
	if util.NilOrEmpty(r.Source) {
		return nil, nil
	}
	url, err := dataurl.DecodeString(*r.Source)
	if err != nil {
		return nil, errors.New("its source is no valid data URL")
	}
	var contents io.Reader = bytes.NewReader(url.Data)
	if util.NotEmpty(r.Compression) {
		contents, err = gzip.NewReader(contents)
		if err != nil {
			return nil, err
		}
	}
	data, err := io.ReadAll(io.LimitReader(contents, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it unpacks to more than the %d MiB that there is room for", limit>>20)
	}
	return data, err
}
