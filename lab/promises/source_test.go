package promises

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/inventory"
)

// inSource gives a line for each match in the Go files under some directories.
// It is for what no table lists, and cannot be run on the tests' machine.
func inSource(t *testing.T, prefix, pattern string, dirs ...string) (lines []string) {
	top, wanted := root(t), regexp.MustCompile(pattern)
	for _, dir := range dirs {
		must(t, fs.WalkDir(os.DirFS(top), dir, func(name string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
				for _, match := range wanted.FindAllStringSubmatch(readFile(t, top, name), -1) {
					lines = append(lines, prefix+match[1])
				}
			}
			return err
		}))
	}
	return lines
}

func TestPromisedAgent(t *testing.T) {
	Hold(t, "agent", slices.Concat(
		inSource(t, "inventory-agent ", `slices\.Equal\(args, \[\]string\{"(\w+)"\}\)`, "internal/agent"),
		inSource(t, "", `\.Handle(?:Func)?\("([^"]+)"`, "internal/agent"),
		[]string{fmt.Sprint("port ", inventory.AgentPort)}))
}

func TestPromisedEnvironment(t *testing.T) {
	Hold(t, "environment", inSource(t, "", `"(BOOTD_[A-Z_]+)"`, "cmd", "internal"))
}

func TestPromisedReasons(t *testing.T) {
	Hold(t, "reasons", inSource(t, "", `Code = "(.+)"`, "internal/condition"))
}

// Other DHCP servers' settings name these.
func TestPromisedLoaders(t *testing.T) {
	Hold(t, "loaders", inSource(t, "", `(?m)^\t[A-Z0-9]+ += "(\w+\.(?:kpxe|efi))"`, "internal/loader"))
}
