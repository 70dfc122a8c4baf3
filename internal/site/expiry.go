package site

import (
	"crypto/x509"
	"encoding/pem"
	"strings"
	"time"

	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/profiles"

	"github.com/bootd/bootd/internal/site/yamlfile"
)

// MinCertificateLife is what a cluster's first certificates should have left of
// their 24 hours when it starts. It renews them from the 16th on, which can fail
// an install, so OKD's install guides say to start within 12.
const MinCertificateLife = 12 * time.Hour

// firstExpiry gives the end of the shortest-lived certificate among an Ignition
// config's files, or zero without one. The file's age tells nothing: openshift-install
// reuses the certificates of an old state file.
func firstExpiry(files []types.File) (first time.Time) {
	for _, file := range files {
		// A site's trust bundle may well hold CAs that have expired.
		if !strings.HasSuffix(file.Path, ".crt") || strings.HasPrefix(file.Path, "/etc/pki/") {
			continue
		}
		data, _ := profiles.Inline(file.Contents, yamlfile.MaxSize) // Without them there is no date to find.
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if cert, err := x509.ParseCertificate(block.Bytes); err == nil && (first.IsZero() || cert.NotAfter.Before(first)) {
				first = cert.NotAfter
			}
		}
	}
	return first
}
