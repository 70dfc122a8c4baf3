package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/condition"
	"github.com/bootd/bootd/internal/fleet"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/assets"
	"github.com/bootd/bootd/internal/site/config"
	"github.com/bootd/bootd/rootfs"
)

const fetchCentOS = "run `bootd assets fetch centos`"

func (e *exam) has(kind assets.Kind) bool {
	return slices.ContainsFunc(e.snapshot.Assets, func(s assets.Set) bool { return s.Kind == kind })
}

func (e *exam) checkDiscovery(_ context.Context, c *Check) {
	settings := e.cfg.Discovery
	if settings.IgnoreUnknown {
		cause := "a machine without a profile gets no boot file, as `discovery.unknown` is `ignore`"
		cure := "to boot one, give it a profile"
		if len(e.ignored) > 0 {
			cure = fmt.Sprintf("to boot one, give it a profile, as with `bootd assign %s discovery`", e.ignored[0])
			cause += fmt.Sprintf("; the latest to ask: %s", e.ignored)
		}
		c.add(Next, cause, cure)
	}
	var arches []boot.Arch
	image := "CentOS Stream"
	switch {
	case settings.Image != config.ImageBuiltin && e.has(assets.CentOS):
		for _, arch := range []boot.Arch{boot.AMD64, boot.ARM64} {
			if _, ok := e.snapshot.Assets.Pick(assets.CentOS, arch, ""); ok {
				arches = append(arches, arch)
			}
		}
	case settings.Image == config.ImageKickstart:
		c.add(Failed, "there is no CentOS Stream image, which `discovery.image: kickstart` boots", fetchCentOS+", or set `discovery.image: auto`")
		return
	default:
		source, err := e.builtin()
		if err != nil {
			cause, cure := err.Error(), "mend that"
			if errors.Is(err, fs.ErrPermission) {
				cause = "as the user " + e.server.Name + ", bootd " + cause
			}
			if settings.Image == config.ImageAuto {
				cure += ", or " + fetchCentOS
			}
			c.add(Failed, cause, cure)
			return
		}
		image, arches = "the built-in image, from "+source.Kernel, []boot.Arch{source.Arch}
	}
	var names []string
	for _, arch := range arches {
		if _, err := e.Agent(arch); err != nil {
			lack := condition.From(err, condition.NoAgent, "build bootd with `make build`")
			c.add(Failed, lack.Cause, lack.Cure)
		}
		names = append(names, arch.Linux())
	}
	c.describe("%s, for %s", image, strings.Join(names, " and "))
}

// builtin looks for the kernel as the account, since some distributions keep theirs for root.
func (e *exam) builtin() (source rootfs.Builtin, err error) {
	failure := e.server.Do(func() {
		source, err = rootfs.FindBuiltin(e.cfg.Discovery.Kernel, e.cfg.Discovery.Modules)
	})
	return source, errors.Join(err, failure)
}

func (e *exam) checkImages(_ context.Context, c *Check) {
	set, missing := e.snapshot.Image(boot.AMD64)
	if arm, err := e.snapshot.Image(boot.ARM64); missing != nil && err == nil {
		set, missing = arm, nil
	}
	state := Next
	if len(e.waiting) > 0 {
		state = Failed
	}
	damaged := e.damagedSets()
	for _, dir := range damaged {
		// A damaged image is why there is none.
		weight := Warning
		if missing != nil && state == Failed && strings.HasPrefix(dir, "scos/") {
			weight = Failed
		}
		c.add(weight, "assets/"+dir+" is incomplete or was changed, so bootd passes over it", "fetch or import it again, or remove it")
	}
	switch {
	case missing == nil:
		c.describe("SCOS %s", set.Build)
		for _, v := range e.waiting {
			for _, reason := range v.Reasons {
				if reason.Code == condition.NoImage || reason.Code == condition.Architecture {
					c.add(Failed, reason.Cause, reason.Cure)
				}
			}
		}
	case c.State != Failed:
		lack := condition.From(missing, condition.NoImage, "run `bootd assets fetch scos`")
		if state == Next {
			lack.Cause, lack.Cure = lack.Cause+" yet; discovery works without it", "before the first install, "+lack.Cure
		}
		c.add(state, lack.Cause, lack.Cure)
	}
	if chosen, prepared := e.cfg.Install.Build, e.snapshot.Cluster.Build; chosen != "" && prepared != "" && chosen != prepared {
		c.add(Warning, fmt.Sprintf("`install.build` is %s, and the cluster's release has SCOS %s", chosen, prepared), "remove `install.build`")
	}
	e.checkLoaders(c)
}

// damagedSets gives the directories of images that are not in the catalog.
func (e *exam) damagedSets() (dirs []string) {
	for _, kind := range []assets.Kind{assets.SCOS, assets.CentOS, assets.SecureBoot} {
		found, _ := fs.Glob(os.DirFS(filepath.Join(e.Dir, "assets")), string(kind)+"/[^.]*/[^.]*") // the pattern is valid
		dirs = append(dirs, slices.DeleteFunc(found, func(dir string) bool {
			return slices.ContainsFunc(e.snapshot.Assets, func(s assets.Set) bool { return s.Dir == dir })
		})...)
	}
	return dirs
}

func (e *exam) checkLoaders(c *Check) {
	// A machine without a profile gets the site's own settings.
	for _, v := range append([]fleet.View{{SecureBoot: e.cfg.SecureBoot, Loaders: e.cfg.Loaders}}, e.waiting...) {
		if v.SecureBoot && !e.has(assets.SecureBoot) {
			c.add(Failed, "`secure_boot` is set, and there is no signed shim and GRUB", "run `bootd assets import secure-boot DIR`")
		}
		for _, name := range v.Loaders {
			if _, ok := e.snapshot.Assets.Loader(name); !ok {
				c.add(Failed, "assets/loaders/"+name+" is missing, or is no loader", "put it there, or correct `loader`")
			}
		}
	}
}

// UnusedBuilds gives a sentence for each architecture whose hosts would install
// none of the SCOS builds that were just added to a site.
func UnusedBuilds(dir string, added assets.Catalog) (sentences []string) {
	cfg, err := config.Load(dir)
	if err != nil {
		return nil // Broken settings may name any build.
	}
	snap := site.Load(dir, cfg)
	for _, arch := range []boot.Arch{boot.AMD64, boot.ARM64} {
		if cfg.Several() {
			sentences = append(sentences, unusedByAll(snap, added, arch)...)
			continue
		}
		set, isNew := added.Pick(assets.SCOS, arch, "")
		used, missing := snap.Image(arch)
		if !isNew || slices.ContainsFunc(added, func(s assets.Set) bool { return s.Dir == used.Dir }) {
			continue
		}
		build, why, cure := used.Build, "the highest here", "To install "+set.Build+", set it as `install.build` in bootd.yaml."
		if cfg.Install.Build != "" {
			build, why = cfg.Install.Build, "which `install.build` names"
		} else if snap.Cluster.Build != "" {
			build, why, cure = snap.Cluster.Build, "that of the cluster's release", "Nothing uses "+set.Build+"."
		}
		outcome := "install"
		if missing != nil {
			outcome = "are held until there is"
		}
		sentences = append(sentences, fmt.Sprintf("%s hosts %s build %s, %s. %s", arch.Linux(), outcome, build, why, cure))
	}
	return sentences
}
