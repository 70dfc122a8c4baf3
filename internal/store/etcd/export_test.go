//go:build real

package etcd

import "testing"

// CompactAtEachCommit lasts for a test that runs alone.
func CompactAtEachCommit(t *testing.T) {
	usual := compactEvery
	compactEvery = 0
	t.Cleanup(func() { compactEvery = usual })
}
