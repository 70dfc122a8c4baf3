package site

import (
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"strings"
	"time"

	"github.com/vincent-petithory/dataurl"

	"github.com/bootd/bootd/internal/yamlfile"
)

// firstExpiry gives the end of the shortest-lived certificate in an Ignition
// config, or zero without one. The file's age tells nothing: openshift-install
// reuses the certificates of an old state file.
func firstExpiry(config []byte) (first time.Time) {
	var parsed struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct{ Source, Compression string }
			}
		}
	}
	if json.Unmarshal(config, &parsed) != nil {
		return first
	}
	for _, file := range parsed.Storage.Files {
		// A site's trust bundle may well hold CAs that have expired.
		if !strings.HasSuffix(file.Path, ".crt") || strings.HasPrefix(file.Path, "/etc/pki/") {
			continue
		}
		data := inlineContents(file.Contents.Source, file.Contents.Compression)
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if cert, err := x509.ParseCertificate(block.Bytes); err == nil && (first.IsZero() || cert.NotAfter.Before(first)) {
				first = cert.NotAfter
			}
		}
	}
	return first
}

func inlineContents(source, compression string) []byte {
	url, err := dataurl.DecodeString(source)
	if err != nil {
		return nil
	}
	if compression == "" {
		return url.Data
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(url.Data))
	if err != nil {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(unpacked, yamlfile.MaxSize))
	return data
}
