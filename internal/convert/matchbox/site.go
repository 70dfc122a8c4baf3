package matchbox

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/internal/site/yamlfile"
	"github.com/bootd/bootd/profiles"
)

// separate resolves the two directories, and refuses a pair in which writing
// the site would change Matchbox's.
func separate(from, to string) (source, site string, err error) {
	from, err = resolve(from)
	if err == nil {
		to, err = resolve(to)
	}
	if err != nil {
		return "", "", err
	}
	within := func(path, dir string) bool {
		rel, err := filepath.Rel(dir, path)
		return err == nil && filepath.IsLocal(rel)
	}
	for _, written := range []string{"profiles", "profiles/groups", "profiles/matchbox", "cluster", "assets"} {
		dir, err := resolve(filepath.Join(to, written))
		if err == nil && (within(dir, from) || within(from, dir)) {
			return "", "", fmt.Errorf("the site's %s/ and Matchbox's directory %s overlap, and the import never changes that: name another site with --dir", written, from)
		}
	}
	return from, to, nil
}

// resolve follows the links in a path whose end need not exist.
func resolve(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(name)
	if errors.Is(err, fs.ErrNotExist) {
		resolved, err = resolve(filepath.Dir(name))
		resolved = filepath.Join(resolved, filepath.Base(name))
	}
	return resolved, err
}

// riskyWords are sought in a group's text, as a broken group has a last good
// version in force. Comments count too, which costs only two lines a profile.
var riskyWords = regexp.MustCompile(`(?i)overwrite|always`)

func (im *importer) readSite() (err error) {
	if im.cfg, err = config.Load(im.to); err != nil {
		return err
	}
	if slices.ContainsFunc(im.cfg.Clusters(), (*config.Cluster).Listed) {
		return errors.New("the site has `clusters:`, and an import fills only cluster/: import into a new site with --dir, and copy its profiles and cluster/ from there")
	}
	im.site = site.Load(im.to, im.cfg)
	for _, p := range im.site.Profiles {
		im.claim(&p.Profile)
	}
	groups := filepath.Join(im.to, "profiles", "groups")
	entries, _ := os.ReadDir(groups) // a new site has none
	for _, entry := range entries {
		if ending := strings.ToLower(path.Ext(entry.Name())); ending == ".yaml" || ending == ".yml" {
			data, _ := yamlfile.ReadFile(filepath.Join(groups, entry.Name()), yamlfile.MaxSize)
			_, broken := profiles.ParseGroup(entry.Name(), data)
			im.risky = im.risky || broken != nil || len(data) == 0 || riskyWords.MatchString(yamlfile.Decode(data))
		}
	}
	return nil
}

// profileOf gives the site's file for a MAC, even if it is broken, or "".
func (im *importer) profileOf(mac boot.MAC) string {
	if p := im.site.ByMAC[mac]; p != nil {
		return p.File
	}
	for _, problem := range im.site.Problems {
		if slices.Contains(problem.MACs, mac) {
			return problem.File
		}
	}
	return ""
}

func (im *importer) claim(p *profiles.Profile) {
	im.owners[p.Hostname] = p.File
	if p.IP.IsValid() {
		im.owners[p.IP.String()] = p.File
	}
}

// checkIdentity refuses a name or address that would hold this host or another.
func (d *draft) checkIdentity() *Leftover {
	ip := d.profile.IP
	for _, claim := range []string{d.profile.Hostname, ip.String()} {
		if owner := d.owners[claim]; owner != "" {
			return leftover(d.ownGroup().file, fmt.Sprintf("gives %s, which %s has", claim, owner),
				"if this is another NIC of that machine, list both under `mac` there; otherwise give it its own, and import again")
		}
	}
	if !ip.IsValid() {
		return nil
	}
	for _, use := range d.cfg.Taken() {
		if use.Addr == ip {
			return leftover(d.ownGroup().file, fmt.Sprintf("gives %s, which is %s", ip, use.By), "change it here or in bootd.yaml, and import again")
		}
	}
	if subnets := d.cfg.Subnets(); subnets[0].CIDR.IsValid() && !slices.ContainsFunc(subnets, func(s config.Subnet) bool { return s.CIDR.Contains(ip) && s.IsHost(ip) }) {
		return leftover(d.ownGroup().file, fmt.Sprintf("gives %s, which no host can have in the site's networks", ip), "add its network to `dhcp.subnets` in bootd.yaml, and import again")
	}
	return nil
}

// checkRoom refuses a host that would take on a stray file, or need one replaced.
func (d *draft) checkRoom() *Leftover {
	files := []string{d.stem + ".yaml", d.stem + ".yml", d.stem + ".bu", d.stem + ".ign", d.stem + ".ipxe"}
	for file := range d.beside {
		files = append(files, file)
	}
	for _, file := range files {
		if !d.fits(file, d.beside[file]) {
			return leftover(d.ownGroup().file, "would use "+file+", which the site has already, with other contents", "move that away, and import again")
		}
	}
	return nil
}

func (im *importer) exists(file string) bool {
	_, err := os.Lstat(filepath.Join(im.to, file))
	return err == nil
}

// fits reports whether a file of the site is free, or is just what it should be.
func (im *importer) fits(file string, data []byte) bool {
	if planned, ok := im.planned[file]; ok {
		return bytes.Equal(planned, data)
	}
	found, err := yamlfile.ReadFile(filepath.Join(im.to, file), maxConfigSize)
	return !im.exists(file) || err == nil && data != nil && bytes.Equal(found, data)
}

func (im *importer) plan(file string, data []byte) {
	if _, ok := im.planned[file]; !ok && !im.exists(file) {
		im.planned[file] = data
		im.report.Files = append(im.report.Files, file)
	}
}
