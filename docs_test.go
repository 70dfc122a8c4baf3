package bootd

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	linkTarget = regexp.MustCompile(`\]\(([^)]+)\)`)
	// punctuation is what GitHub drops from a heading to make its anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// markdownPages gives each Markdown file's text by its path, without its code blocks.
func markdownPages(t *testing.T) map[string]string {
	pages := map[string]string{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		text, err := os.ReadFile(name)
		pages[name] = codeBlock.ReplaceAllString(string(text), "")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func anchorsOf(page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	pages := markdownPages(t)
	for name, page := range pages {
		for _, match := range linkTarget.FindAllStringSubmatch(page, -1) {
			link := match[1]
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", name, link, err)
			} else if anchor != "" && !slices.Contains(anchorsOf(pages[target]), anchor) {
				t.Errorf("%s links to %s, and %s has no such heading", name, link, target)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	pages := markdownPages(t)
	readme, found := pages["README.md"]
	if !found {
		t.Fatal("there is no README.md")
	}
	for name := range pages {
		if path.Dir(name) == "docs" && !strings.Contains(readme, "]("+name+")") {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}
