package site

import (
	"crypto/sha256"
	"fmt"
)

// Key tells one cluster from the next, even without a metadata.json.
func (c Cluster) Key() string {
	if c.ID != "" {
		return c.ID
	}
	return fmt.Sprintf("%x", sha256.Sum256(c.Kubeconfig))
}
