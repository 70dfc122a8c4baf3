package matchbox

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/site"
	"github.com/bootd/bootd/internal/site/config"
)

const (
	secret       = "hunter2-5f1c"
	ignitionURL  = "http://matchbox.test:8080/ignition?uuid=${uuid}&mac=${mac:hexhyp}"
	bootstrapIgn = `{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/opt/openshift/pull","contents":{"source":"data:,` + secret + `"}}]},` +
		`"systemd":{"units":[{"name":"bootkube.service"}]}}`
	butaneHead = "variant: fcos\nversion: 1.5.0\n"
)

func pointerTo(cluster, role, more string) string {
	return `{"ignition":{"version":"3.2.0","config":{"merge":[{"source":"https://api-int.` + cluster + `.test:22623/config/` + role + `"}]}}` + more + `}`
}

// move is a Matchbox directory and the site that it is imported into.
type move struct {
	*testing.T
	from, to string
	report   Report
	site     *site.Snapshot
}

func newMove(t *testing.T) *move {
	t.Parallel()
	dir := t.TempDir()
	return &move{T: t, from: filepath.Join(dir, "matchbox"), to: filepath.Join(dir, "site")}
}

func (m *move) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *move) save(dir, file, text string) {
	m.Helper()
	m.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
	m.must(os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
}

func (m *move) put(file, text string) { m.save(m.from, file, text) }

func (m *move) get(file string) string {
	m.Helper()
	data, err := os.ReadFile(filepath.Join(m.to, file))
	m.must(err)
	return string(data)
}

func (m *move) lacks(files ...string) {
	m.Helper()
	for _, file := range files {
		if _, err := os.Lstat(filepath.Join(m.to, file)); err == nil {
			m.Errorf("the site has %s", file)
		}
	}
}

func mac(n byte) boot.MAC { return boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, n} }

// group selects host n, unless n is 0. selector and metadata are JSON members.
func (m *move) group(name, profile string, n byte, selector, metadata string) {
	if n != 0 {
		selector = strings.TrimSuffix(fmt.Sprintf(`"mac":%q,%s`, strings.ToUpper(mac(n).Dashes()), selector), ",")
	}
	m.put("groups/"+name+".json", fmt.Sprintf(`{"profile":%q,"selector":{%s},"metadata":{%s}}`, profile, selector, metadata))
}

func (m *move) profile(name, ignition, kernel string, args ...string) {
	list, err := json.Marshal(args)
	m.must(err)
	m.put("profiles/"+name+".json", fmt.Sprintf(`{"id":%q,"ignition_id":%q,"boot":{"kernel":%q,"args":%s}}`, name, ignition, kernel, list))
}

// okd adds a profile that installs with a config.
func (m *move) okd(name, file, text string, args ...string) {
	m.put("ignition/"+file, text)
	m.profile(name, file, "/assets/scos/kernel", append(args, "coreos.inst.ignition_url="+ignitionURL)...)
}

// tree gives all that a directory holds.
func (m *move) tree(dir string) (all string) {
	m.must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		m.must(err)
		info, err := entry.Info()
		m.must(err)
		all += fmt.Sprintln(path, info.Mode(), info.ModTime())
		if entry.Type().IsRegular() {
			data, err := os.ReadFile(path)
			all += string(data)
			return err
		}
		return nil
	}))
	return all
}

// run imports, and checks what must hold after every import.
func (m *move) run() {
	m.Helper()
	before := m.tree(m.from)
	planned, err := Import(m.Context(), m.from, m.to, true)
	m.must(err)
	m.report, err = Import(m.Context(), m.from, m.to, false)
	m.must(err)
	if !slices.Equal(planned.Files, m.report.Files) || !slices.Equal(planned.Hosts, m.report.Hosts) {
		m.Errorf("the dry run said %+v, and the import did %+v", planned, m.report)
	}
	if m.tree(m.from) != before {
		m.Error("Matchbox's directory changed")
	}
	if strings.Contains(fmt.Sprint(m.report), secret) {
		m.Errorf("a secret is in %+v", m.report)
	}
	cfg, err := config.Load(m.to)
	m.must(err)
	m.site = site.Load(m.to, cfg)
	for _, problem := range m.site.Problems {
		if !problem.Warning && slices.Contains(m.report.Files, problem.File) {
			m.Error(problem)
		}
	}
	for _, file := range m.report.Files {
		if info, err := os.Stat(filepath.Join(m.to, file)); err != nil || info.Mode() != private {
			m.Errorf("%s is not private: %v", file, err)
		}
	}
	for _, p := range m.site.Profiles {
		if slices.Contains(m.report.Files, p.File) {
			_, err := p.Merged()
			m.must(err)
			if p.Overwrite || p.BootAlways || !p.Adopt || len(p.Holds) > 0 {
				m.Errorf("not safe and ready: %+v", p)
			}
		}
	}
	written := m.tree(m.to)
	again, err := Import(m.Context(), m.from, m.to, false)
	m.must(err)
	if len(again.Files)+again.Assets.Files > 0 || m.tree(m.to) != written {
		m.Errorf("a second import changed the site: %+v", again)
	}
}

func (m *move) host(n byte) *site.Profile {
	m.Helper()
	p := m.site.ByMAC[mac(n)]
	if p == nil {
		m.Fatalf("host %d has no profile: %+v", n, m.report)
	}
	return p
}

func (m *move) skipped(hosts ...byte) {
	m.Helper()
	for _, n := range hosts {
		if m.site.ByMAC[mac(n)] != nil || !slices.ContainsFunc(m.report.Hosts, func(h Host) bool { return h.MAC == mac(n) && h.Result == Skipped }) {
			m.Errorf("host %d was not skipped: %+v", n, m.report.Hosts)
		}
	}
}

// lists takes pairs of a file and some text of its reason.
func (m *move) lists(pairs ...string) {
	m.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if !slices.ContainsFunc(m.report.Leftovers, func(l Leftover) bool { return l.File == pair[0] && strings.Contains(l.Reason, pair[1]) && l.Cure != "" }) {
			m.Errorf("%q is not listed in %+v", pair, m.report.Leftovers)
		}
	}
}

func (m *move) is(got any, want string) {
	m.Helper()
	if text := fmt.Sprintf("%+v", got); text != want {
		m.Errorf("got %s\nwant %s", text, want)
	}
}
