package image

import (
	"context"
	"strings"
)

// networkPackages are NetworkManager and what it needs to run in a guest.
var networkPackages = []string{"busybox-static", "dbus", "network-manager"}

// NetworkManager gives a directory that holds Debian's NetworkManager with all
// that it depends on, and a kernel with its modules.
func NetworkManager(ctx context.Context) (string, error) {
	cache, lock, err := lockCache()
	if err != nil {
		return "", err
	}
	defer lock.Close()
	return cached(cache, "network-manager", []byte(strings.Join(networkPackages, " ")), func(dir string) error {
		return unpackDebian(ctx, dir, networkPackages)
	})
}
