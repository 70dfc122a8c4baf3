package matchbox

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site/yamlfile"
)

// otherSystem gives the host the script that Matchbox would. If that cannot work
// with bootd alone, the host is ignored, and so starts from its disk.
func (d *draft) otherSystem() *Leftover {
	b := d.boots.Boot
	script := "#!ipxe\n" + strings.Join(append([]string{"kernel", rooted(b.Kernel)}, d.args...), " ") + "\n"
	for _, initrd := range b.Initrd {
		script += "initrd " + rooted(initrd) + "\n"
	}
	script += "boot\n"
	if strings.ContainsFunc(b.Kernel+strings.Join(b.Initrd, "")+strings.Join(d.args, ""), unicode.IsControl) {
		return leftover(d.boots.file, "has a line break or control character under boot", mendAndRepeat)
	}
	switch {
	case b.Kernel == "":
		d.set("role", string(boot.RoleIgnore)+" # Matchbox gave it no kernel", "")
	case d.listDeadURLs(d.boots.file, script):
		d.set("role", string(boot.RoleIgnore)+" # remove this line once the URLs in its .ipxe file work", "")
		d.addLeftover(leftover(d.boots.file, "boots another system than OKD, by a script whose URLs do not all work yet, so its hosts have `role: ignore` and start from their disks",
			"mend the URLs in each host's .ipxe file, and remove that line; a host that runs from RAM also needs `boot: always`"), d.mac)
		d.keepConfigs()
	default:
		d.addLeftover(leftover(d.boots.file, "boots another system than OKD at every network boot, and bootd serves such a script once, to a machine whose disks are empty",
			"a host with CoreOS is adopted; for any other, run `bootd reinstall` to serve it, set `role: ignore` to boot its disk, or `boot: always` if the script writes no disk"), d.mac)
	}
	if b.Kernel != "" {
		d.beside[d.stem+".ipxe"] = literal([]byte(script))
	}
	d.describe(d.args.network())
	return nil
}

// rooted keeps the meaning of a relative URL, which was relative to /ipxe.
func rooted(command string) string {
	words := strings.Fields(command)
	if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(strings.TrimPrefix(word, "./"), "assets/") }); i >= 0 {
		words[i] = "/" + strings.TrimPrefix(words[i], "./")
	}
	return strings.Join(words, " ")
}

// keepConfigs saves what /ignition gave, where bootd neither reads nor serves it.
func (d *draft) keepConfigs() {
	keep := func(c *ignitionConfig, ending string) {
		if c == nil {
			return
		}
		d.beside["profiles/matchbox/"+d.mac.Dashes()+ending] = c.json
		d.listDeadURLs(c.file, c.text())
		d.addLeftover(leftover(c.file, "is for another system than OKD, and bootd hands out no such config",
			"serve each host's rendering, profiles/matchbox/MAC"+ending+", from another server"), d.mac)
	}
	if !d.final.secondStage() || d.first == d.final {
		keep(d.config, ".ign")
		return
	}
	first, fault := d.serve(d.first, d.boots, d.labels, d.mac)
	if fault != nil {
		d.addLeftover(fault, d.mac)
		first = nil
	}
	keep(first, ".ign")
	keep(d.config, "-installed.ign")
}

var (
	anyURL        = regexp.MustCompile(`https?://[^\s"'\\]+|(?m:^(?:kernel|initrd) (?:\S+ )*?)(/assets/\S+)`)
	matchboxRoute = regexp.MustCompile(`^/(?:(?:ignition|cloud|generic|metadata|grub)(\.sig|\.asc)?|(?:ipxe|boot\.ipxe|boot\.ipxe\.0)(\.sig|\.asc))$`)
)

// listDeadURLs lists the URLs of Matchbox's in a script or config that bootd will
// not answer, and reports whether there are any. It quotes no query or password.
func (d *draft) listDeadURLs(file, text string) (dead bool) {
	for _, match := range anyURL.FindAllStringSubmatch(text, -1) {
		u := parseURL(cmp.Or(match[1], match[0]))
		if l := d.deadURL(file, u); l != nil {
			d.addLeftover(l, d.mac)
			dead = true
		}
	}
	return dead
}

func (d *draft) deadURL(file string, u *url.URL) *Leftover {
	shown := yamlfile.Printable(u.Path, 200)
	if route := matchboxRoute.FindStringSubmatch(u.Path); route != nil && route[1]+route[2] != "" {
		return leftover(file, "fetches the signature "+shown+", and bootd signs nothing", "take that check out")
	} else if route != nil {
		return leftover(file, "fetches "+shown+", which bootd refuses", "serve that from another server, and change the URL in the host's files")
	}
	asset, ok := assetAt(u)
	if !ok || strings.Contains(asset, "${") {
		return nil
	}
	if _, err := d.source.Stat(asset); err != nil && !d.exists(asset) {
		return leftover(file, "fetches "+shown+", which is not in the directory", "if Matchbox served it, put it in the site's assets/")
	}
	if withheld(asset) != nil && !d.exists(asset) {
		return leftover(file, "fetches "+shown+", which was kept out of assets/", "serve it from another server, and change the URL in the host's files")
	}
	if u.Host != "" {
		cure := "point that name or address at bootd"
		if port := cmp.Or(u.Port(), "80"); u.Scheme != "http" || port != strconv.Itoa(int(d.cfg.HTTPPort)) {
			cure = fmt.Sprintf("change the URL to bootd's, which is plain HTTP on port %d", d.cfg.HTTPPort)
		}
		d.addLeftover(leftover(file, "fetches assets from "+yamlfile.Show(u.Host)+", which works only while that leads to them", cure), d.mac)
	}
	return nil
}
