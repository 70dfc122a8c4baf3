package matchbox

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// Assets counts the files that are new in the site's assets/.
type Assets struct {
	Files     int   `json:"files"`
	SizeBytes int64 `json:"size_bytes"`
	// CopiedBytes is the part that could not be hard links. A dry run leaves it 0.
	CopiedBytes int64 `json:"copied_bytes"`
}

// asset is a regular file, or a link to target.
type asset struct {
	file, target string
	mode         fs.FileMode
	size         int64
}

var secretName = regexp.MustCompile(`(?i)\.(ign|ignition|key)$|[-_.]key\.pem$|kubeconfig|kubeadmin-password|pull[-_]?secret|^install-config\.ya?ml|^id_[a-z0-9]+$|^\.openshift_install`)

// withheld says why a file or directory stays out of assets/, if it does.
func withheld(file string) *Leftover {
	switch {
	case file == "assets/builtin" || strings.HasPrefix(file, "assets/builtin/"):
		return leftover(file, "has the name of the directory where bootd keeps, and clears out, its discovery image", "copy it to the site's assets/ under another name, and change its URLs")
	case secretName.MatchString(path.Base(file)):
		return leftover(file, "looks like a secret, and anyone on the network can fetch assets", "if it is none and a machine needs it, copy it to the site's assets/")
	}
	return nil
}

func (im *importer) planAssets() (assets []asset) {
	// No error ends the walk.
	_ = fs.WalkDir(im.source.FS(), "assets", func(file string, entry fs.DirEntry, err error) error {
		var a asset
		fault := withheld(file)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			fault = leftover(file, "cannot be read, or is a link that leads out of the directory", "copy its files to the same place in the site")
		case fault == nil && entry.IsDir():
			return nil
		case fault == nil:
			a, fault = im.analyzeAsset(file, entry)
		}
		switch {
		case fault != nil:
			im.addLeftover(fault)
			if entry != nil && entry.IsDir() {
				return fs.SkipDir
			}
		case !im.exists(file):
			assets = append(assets, a)
			im.report.Assets.Files++
			im.report.Assets.SizeBytes += a.size
		}
		return nil
	})
	return assets
}

func (im *importer) analyzeAsset(file string, entry fs.DirEntry) (asset, *Leftover) {
	a := asset{file: file}
	info, err := entry.Info()
	if err != nil {
		return a, leftover(file, "cannot be read", "import again as a user who may read it")
	}
	if entry.Type() == fs.ModeSymlink {
		inside, _ := resolve(filepath.Join(im.from, "assets"))
		target, err := filepath.EvalSymlinks(filepath.Join(im.from, file))
		target, _ = filepath.Rel(inside, target)
		if err != nil || !filepath.IsLocal(target) {
			return a, leftover(file, "is a link that leads nowhere or out of assets/, where bootd follows none", "copy what it stands for to the same place in the site")
		}
		a.target, _ = filepath.Rel(path.Dir(file), path.Join("assets", target))
		return a, nil
	}
	if !entry.Type().IsRegular() {
		return a, leftover(file, "is not a regular file", "replace it with one, and import again")
	}
	a.mode, a.size = info.Mode().Perm(), info.Size()
	if found, err := os.Stat(filepath.Join(im.to, file)); err == nil && found.Size() != a.size {
		return a, leftover(file, "differs in size from the site's file of that name, which stays", "if this is the one that you want, remove that and import again")
	}
	return a, nil
}
