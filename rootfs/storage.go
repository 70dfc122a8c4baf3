package rootfs

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_6"
	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/bootd/bootd/profiles"
)

// maxInlineBytes bounds all the configs that one config holds inline, unpacked.
const maxInlineBytes = 256 << 20

// Storage is all that a host's config does to disks.
type Storage struct {
	// Storage has the disks, RAID arrays, LUKS volumes and filesystems that Ignition sets up.
	types.Storage
	Commands []DiskCommand
	// Unread has the address of each config that Ignition will fetch and merge.
	Unread []string
}

// ReadStorage merges the configs that a host's config holds inline, as Ignition
// does. machineConfigs stand for what the machine config server sends.
func ReadStorage(config []byte, machineConfigs []profiles.Fragment) (Storage, error) {
	r := storageReader{room: maxInlineBytes}
	var served types.Config
	for _, fragment := range machineConfigs {
		part, err := r.read(fragment.JSON)
		if err != nil {
			return Storage{}, fmt.Errorf("%s: %w", fragment.File, err)
		}
		served = v3_6.Merge(served, part)
	}
	own, err := r.read(config)
	if err != nil {
		return Storage{}, fmt.Errorf("a config under ignition.config.merge cannot be read: %w: correct it in the host's Butane or Ignition file", err)
	}
	all := v3_6.Merge(own, served)
	return Storage{all.Storage, DiskCommands(all.Systemd.Units), r.unread}, nil
}

type storageReader struct {
	room   int64
	unread []string
}

// read gives a config's units, and its storage without the files. Every spec 3.x is a subset of
// the newest, so one type reads them all.
func (r *storageReader) read(data []byte) (types.Config, error) {
	var parsed struct {
		Ignition types.Ignition
		Systemd  types.Systemd
		Storage  struct {
			Disks       []types.Disk
			Raid        []types.Raid
			Luks        []types.Luks
			Filesystems []types.Filesystem
		}
	}
	if err := json.Unmarshal(data, &parsed); err != nil {
		return types.Config{}, err
	}
	s := parsed.Storage
	config := types.Config{Systemd: parsed.Systemd, Storage: types.Storage{Disks: s.Disks, Raid: s.Raid, Luks: s.Luks, Filesystems: s.Filesystems}}
	for _, child := range append(parsed.Ignition.Config.Merge, parsed.Ignition.Config.Replace) {
		part, err := r.readChild(child)
		if err != nil {
			return types.Config{}, err
		}
		config = v3_6.Merge(config, part)
	}
	return config, nil
}

func (r *storageReader) readChild(child types.Resource) (types.Config, error) {
	if child.Source == nil {
		return types.Config{}, nil
	}
	source, err := url.Parse(*child.Source)
	switch {
	case err != nil:
		return types.Config{}, errors.New("its source is no URL")
	case source.Port() == "22623" && strings.HasPrefix(source.Path, "/config/"):
		return types.Config{}, nil
	case source.Scheme != "data":
		// The rest of a URL may hold a password or a token.
		r.unread = append(r.unread, source.Scheme+"://"+source.Host)
		return types.Config{}, nil
	}
	data, err := profiles.Inline(child, r.room)
	if err != nil {
		return types.Config{}, err
	}
	r.room -= int64(len(data))
	return r.read(data)
}
