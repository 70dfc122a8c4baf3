package answer

import (
	"github.com/bootd/bootd/dhcp"
	"github.com/bootd/bootd/internal/fleet"
)

// LoaderFile gives the TFTP name or the URL that a host's firmware starts from.
func (a *Answers) LoaderFile(view fleet.View, client *dhcp.Client) (string, error) {
	name, err := chooseLoader(view, client)
	if err != nil || !client.HTTP {
		return name, err
	}
	return a.URL() + loaderPrefix + name, nil
}
