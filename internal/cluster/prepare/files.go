package prepare

import (
	"fmt"

	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

// CheckNamedFiles warns of the files in a cluster's settings that would stop
// `cluster prepare`. It reads the pull secret only with secrets.
func CheckNamedFiles(cfg *config.Config, secrets bool) (problems []site.Problem) {
	k := cfg.Cluster
	if k == nil {
		return nil
	}
	check := func(key, path string, read func(string) (string, error)) {
		if _, err := read(path); err != nil {
			problems = append(problems, site.Problem{File: config.FileName, Line: cfg.Line(k.Setting(key)), Warning: true,
				Message: fmt.Sprintf("%s: %v", k.Setting(key), err)})
		}
	}
	if secrets {
		check("pull_secret", k.PullSecret, readPullSecret)
	}
	check("trust_bundle", k.TrustBundle, readTrustBundle)
	return problems
}
