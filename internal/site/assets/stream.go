package assets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

const streamCure = "give the output of `openshift-install coreos print-stream-json` from OKD 4.19 or later"

var centosStream = regexp.MustCompile(`^c\d+s$`)

// stream is the part of the installer's stream JSON that PXE needs.
type stream struct {
	Name          string `json:"stream"`
	Architectures map[string]struct {
		Artifacts struct {
			Metal struct {
				Release string
				Formats struct {
					PXE map[string]struct{ Location, SHA256 string }
				}
			}
		}
	}
}

// Stream reads stream JSON from a URL as it is given, not from the mirror.
func (f Fetcher) Stream(ctx context.Context, location string) ([]byte, error) {
	u, err := parseURL("the stream's location", location)
	if err != nil {
		return nil, err
	}
	return f.document(ctx, "the stream", u)
}

// parseStream gives the set that a stream lists for an architecture. The set's
// paths are made of the checked build name alone, never of a URL.
func parseStream(data []byte, arch boot.Arch) (offer, error) {
	var s stream
	if err := json.Unmarshal([]byte(yamlfile.Decode(data)), &s); err != nil || len(s.Architectures) == 0 {
		return offer{}, errors.New("the stream is not JSON that lists architectures: " + streamCure)
	}
	metal := s.Architectures[arch.Linux()].Artifacts.Metal
	o := offer{set: layout(SCOS, metal.Release, arch)}
	for _, part := range scosParts {
		entry, ok := metal.Formats.PXE[part]
		if !ok {
			return offer{}, fmt.Errorf("the stream lists no PXE %s for %s: choose another architecture, or %s", part, arch.Linux(), streamCure)
		}
		u, err := parseURL("the location of the stream's "+part, entry.Location)
		if err != nil {
			return offer{}, err
		}
		name := path.Base(u.Path)
		if system := s.system(name); system != "" {
			return offer{}, fmt.Errorf("the stream is of %s, and bootd installs only SCOS: %s", system, streamCure)
		}
		if !buildName.MatchString(metal.Release) {
			return offer{}, fmt.Errorf("the stream has the odd build name %.80q: %s", metal.Release, streamCure)
		}
		if m := scosName.FindStringSubmatch(name); m != nil && (m[1] != metal.Release || m[2] != part || m[3] != arch.Linux()) {
			return offer{}, fmt.Errorf("the stream gives %q as the %s of build %s for %s, and files work only with their own build: %s",
				name, part, metal.Release, arch.Linux(), streamCure)
		}
		file, err := newRemote("the stream's "+part, u, entry.SHA256)
		if err != nil {
			return offer{}, fmt.Errorf("%w: %s", err, streamCure)
		}
		o.files = append(o.files, file)
	}
	return o, nil
}

// system names what a file of the stream belongs to, or gives "" for SCOS. The
// host tells nothing: SCOS is served from one that is named for RHCOS.
func (s stream) system(file string) string {
	switch {
	case strings.HasPrefix(file, "fedora-coreos-"):
		return "Fedora CoreOS (FCOS)"
	case strings.HasPrefix(file, "rhcos-"):
		return "Red Hat Enterprise Linux CoreOS (RHCOS)"
	case strings.HasPrefix(file, "scos-"), centosStream.MatchString(s.Name):
		return ""
	}
	return fmt.Sprintf("an unknown system (%.40q)", s.Name)
}
