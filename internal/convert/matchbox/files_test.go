package matchbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestOneBadFileHurtsOnlyItsHosts(t *testing.T) {
	m := newMove(t)
	m.okd("good", "worker.ign", pointerTo("okd", "worker", ""))
	m.put("groups/good.json", "\ufeff{\r\n\"profile\":\"good\",\"selector\":{\"mac\":\"5254.00AA.BB64\"},\"metadata\":{\"hostname\":\"w0\"}}")
	m.save(filepath.Dir(m.from), "outside.ign", bootstrapIgn)
	m.save(filepath.Dir(m.from), "outside.json", `{"id":"x"}`)
	m.must(os.Symlink("../../outside.ign", filepath.Join(m.from, "ignition/link.ign")))
	m.must(syscall.Mkfifo(filepath.Join(m.from, "ignition/pipe.ign"), 0o644))
	for _, id := range []string{"../../outside.ign", "link.ign", "pipe.ign", "gone.ign"} {
		m.profile(filepath.Base(id), id, "/k")
	}
	m.put("profiles/no-id.json", "{}")
	m.put("profiles/args.json", `{"id":"a","boot":{"args":"quiet"}}`)
	m.profile("break", "", "/k\nshell")
	m.okd("v2", "v2.ign", `{"ignition":{"version":"2.2.0"}}`)
	m.okd("cut", "cut.ign", bootstrapIgn[:len(bootstrapIgn)-9])
	m.okd("unset", "unset.yaml", butaneHead+"# {{.rack}}")
	m.okd("uuid", "uuid.yaml", butaneHead+"# {{.request.query.uuid}}")
	m.okd("syntax", "syntax.yaml", butaneHead+"{{"+secret)
	m.okd("butane", "butane.yaml", butaneHead+"storage: {files: [{path: "+secret+"}]}")
	m.okd("local", "local.yaml", butaneHead+"storage: {files: [{path: /a, contents: {local: ../../outside.ign}}]}")
	m.okd("replace", "replace.ign", `{"ignition":{"version":"3.4.0","config":{"replace":{"source":"http://a.test/"}}}}`, "ip=dhcp")
	bad := [][3]string{
		{"../../outside", "../outside.json", "inside"},
		{"outside.ign", "../outside.ign", "inside"},
		{"link.ign", "ignition/link.ign", "leads out"},
		{"pipe.ign", "ignition/pipe.ign", "not a regular file"},
		{"gone.ign", "ignition/gone.ign", "missing"},
		{"none", "profiles/none.json", "missing"},
		{"no-id", "profiles/no-id.json", "no id"},
		{"args", "profiles/args.json", "at boot.args where Matchbox needs a list"},
		{"break", "profiles/break.json", "line break"},
		{"v2", "ignition/v2.ign", "3.0.0"},
		{"cut", "ignition/cut.ign", "JSON"},
		{"unset", "ignition/unset.yaml", `".rack" at line 3`},
		{"uuid", "ignition/uuid.yaml", "request variable"},
		{"syntax", "ignition/syntax.yaml", "line 3"},
		{"butane", "ignition/butane.yaml", "storage.files.0.path"},
		{"local", "ignition/local.yaml", "contents.local"},
		{"replace", "ignition/replace.ign", "ignition.config.replace"},
	}
	for i, c := range bad {
		m.group(fmt.Sprint("worker-", i), c[0], byte(i+1), "", "")
	}
	m.group("twin", "good", 101, "", `"hostname":"w0"`)
	m.put("groups/comma.json", "{\n\"profile\": \"good\",\n}")
	m.put("groups/short.json", `{"selector":{"mac":"52:54"}}`)
	m.put("groups/notes.txt", "")
	m.put("groups/rack/a.json", "{}")
	m.run()

	m.is(m.host(100).Hostname, "w0")
	for i, c := range bad {
		m.skipped(byte(i + 1))
		m.lists(c[1], c[2])
	}
	m.skipped(101)
	m.lists("groups/comma.json", "line 3", "groups/short.json", "not the MAC", "groups/notes.txt", ".json", "groups/rack", "directory", "groups/twin.json", "gives w0")

	m.put("ignition/gone.ign", pointerTo("okd", "worker", ""))
	m.run()
	m.is(m.report.Files, "[profiles/52-54-00-aa-bb-05.yaml]")
}

func TestTheSitesOwnFilesStay(t *testing.T) {
	m := newMove(t)
	m.okd("w", "w.yaml", butaneHead+"ignition: {config: {merge: [{source: \"https://api.test/config/worker\"}]}}")
	own := map[string]string{
		"bootd.yaml":                      "network: {cidr: 198.18.0.0/24, gateway: 198.18.0.254}\n",
		"profiles/mine.yaml":              "mac: 52:54:00:aa:bb:01\nrole: master\nip: 198.18.0.10\n",
		"profiles/5254.00aa.bb02.yaml":    "role: [",
		"profiles/52-54-00-aa-bb-03.ipxe": "#!ipxe\n",
		"profiles/groups/all.yaml":        "overwrite: true\nboot: always\n",
		"profiles/groups/matchbox-w.bu":   butaneHead,
	}
	for file, text := range own {
		m.save(m.to, file, text)
	}
	for i, ip := range []string{"", "", "", "198.18.0.10", "198.18.0.254", "198.51.100.1", "198.18.0.11"} {
		m.group(fmt.Sprint(i), "w", byte(i+1), "", fmt.Sprintf(`"ip":%q`, ip))
	}
	m.run()
	var results []Result
	for _, h := range m.report.Hosts {
		results = append(results, h.Result)
	}
	m.is(results, "[kept kept skipped skipped skipped skipped imported]")
	m.is(m.report.Files, "[cluster/worker.ign profiles/52-54-00-aa-bb-07.bu profiles/52-54-00-aa-bb-07.yaml]")
	for file, text := range own {
		m.is(m.get(file), text)
	}
}

func TestAssets(t *testing.T) {
	m := newMove(t)
	m.put("groups/.keep", "")
	for _, file := range []string{"os/1/kernel", "os/1/kernel.sig", "quiet", "taken", "builtin/x", "okd/auth/kubeconfig", "tls/ca.key", "away/x"} {
		m.put("assets/"+file, file)
	}
	m.must(os.Chmod(filepath.Join(m.from, "assets/quiet"), 0o600))
	m.must(os.Symlink(filepath.Join(m.from, "assets/os/1"), filepath.Join(m.from, "assets/os/current")))
	m.must(os.Symlink("../groups", filepath.Join(m.from, "assets/out")))
	m.save(m.to, "assets/taken", "the site's")
	elsewhere := t.TempDir()
	m.must(os.Symlink(elsewhere, filepath.Join(m.to, "assets/away")))
	m.run()

	m.is(m.report.Assets, "{Files:4 SizeBytes:31 CopiedBytes:5}")
	m.is(m.get("assets/os/current/kernel")+m.get("assets/taken"), "os/1/kernelthe site's")
	link, err := os.Readlink(filepath.Join(m.to, "assets/os/current"))
	m.must(err)
	m.is(link, "1")
	info, err := os.Stat(filepath.Join(m.to, "assets/quiet"))
	m.must(err)
	m.is(info.Mode(), "-rw-------")
	m.lacks("assets/out", "assets/builtin", "assets/okd", "assets/tls", "assets/away/x")
	m.lists("assets/out", "leads", "assets/taken", "differs", "assets/builtin", "discovery image", "assets/tls/ca.key", "secret", "assets/away/x", "could not be added")
}

func TestTheDirectoriesMustBeApart(t *testing.T) {
	m := newMove(t)
	m.okd("w", "w.ign", pointerTo("okd", "worker", ""))
	m.group("w", "w", 1, "", "")
	linked := t.TempDir()
	m.must(os.Symlink(filepath.Join(m.from, "profiles"), filepath.Join(linked, "profiles")))
	before := m.tree(m.from)
	for _, c := range [][3]string{
		{m.from, m.from, "overlap"}, {m.from, m.from + "/new/site", "overlap"}, {m.from, linked, "overlap"},
		{m.from + "/ignition", m.to, "has no groups"}, {m.from + "/nope", m.to, "data directory"},
	} {
		if _, err := Import(t.Context(), c[0], c[1], false); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: %v", c, err)
		}
	}
	_, err := Import(t.Context(), m.from, m.to, true)
	m.must(err)
	m.lacks(".")
	m.is(m.tree(m.from), before)
}
