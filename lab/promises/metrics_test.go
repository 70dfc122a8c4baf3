package promises

import (
	"regexp"
	"strings"
	"testing"

	"github.com/bootd/bootd/internal/store"
)

var (
	metricType = regexp.MustCompile(`(?m)^# TYPE (bootd_.*)$`)
	sample     = regexp.MustCompile(`(?m)^(bootd_\w+\{.*\}) `)
	labelValue = regexp.MustCompile(`="[^"]*"`)
)

// TestPromisedMetrics scrapes a frozen site, which has pools and a cluster.
func TestPromisedMetrics(t *testing.T) {
	f := frozen(formatDir(store.FormatVersion))
	r := f.record(t)
	s := newServer(t, t.TempDir(), r.Time)
	f.copy(s)
	s.start()
	s.boot(r.Machines["new"]) // a counter with labels shows once it has counted

	var lines []string
	text := s.ask("/metrics")
	for _, match := range metricType.FindAllStringSubmatch(text, -1) {
		lines = append(lines, match[1])
	}
	for _, match := range sample.FindAllStringSubmatch(text, -1) {
		lines = append(lines, strings.Replace(labelValue.ReplaceAllString(match[1], ""), "{", " {", 1))
	}
	Hold(t, "metrics", lines)
}
