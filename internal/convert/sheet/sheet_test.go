package sheet

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bootd/bootd/profiles"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSite takes the names and contents of profiles in turn.
func newSite(t *testing.T, files ...string) string {
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "profiles", "groups"), 0o755))
	files = append(files, "../bootd.yaml", "network: {cidr: 198.18.0.0/24, gateway: 198.18.0.254}\n", "groups/gpu.bu", "variant: fcos\nversion: 1.5.0\n")
	for i := 0; i < len(files); i += 2 {
		must(t, os.WriteFile(filepath.Join(dir, "profiles", files[i]), []byte(files[i+1]), 0o600))
	}
	return dir
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		files[strings.TrimPrefix(name, "profiles/")] = string(data)
		return err
	}))
	return files
}

// run imports a sheet, and gives each row's action, or what stopped it.
func run(t *testing.T, dir, text string, update bool) string {
	t.Helper()
	s, err := ReadFile("-", strings.NewReader(text))
	if err != nil {
		return err.Error()
	}
	before := contents(t, dir)
	report, err := s.Import(dir, update, true)
	must(t, err)
	if report.Written || !maps.Equal(before, contents(t, dir)) {
		t.Error("a dry run changed the site")
	}
	report, err = s.Import(dir, update, false)
	must(t, err)
	if !report.Written {
		if !maps.Equal(before, contents(t, dir)) {
			t.Error("a refused sheet changed the site")
		}
		return fmt.Sprint(report.Problems)
	}
	var actions []string
	for _, h := range report.Hosts {
		actions = append(actions, string(h.Action))
	}
	return strings.Join(actions, " ")
}

const plain = "mac,hostname,role,ip,group,disk_serial\n00:14:22:0a:0b:01,cp0,control-plane,198.18.0.11,,00123\n52:54:00:aa:bb:02,w0,worker,,gpu,\n"

func TestEveryWayOfSavingGivesTheSameProfiles(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	semicolons := strings.ReplaceAll(plain, ",", ";")
	for name, text := range map[string]string{
		"plain":           plain,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"old Mac":         strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16":          utf16,
		"Windows-1252":    "Z\xfcrich, Halle 2;;\n" + strings.ReplaceAll(semicolons, "cp0", "cp0\xa0"),
		"sep=":            "sep=;\r\n" + semicolons,
		"a title of MACs": "MAC addresses,,\n\n,,\n" + plain + ",,,\n\nChecked in May\n",
		"spaces":          strings.ReplaceAll(plain, ",", " ,\u00a0"),
		"quotes":          `"` + strings.NewReplacer(",", `", "`, "\n", "\"\n\"").Replace(strings.TrimSpace(plain)) + `"`,
		"formulas":        strings.Replace(plain, "00123", `"=""00123"""`, 1),
		"Markdown":        "| " + strings.NewReplacer(",", " | ", "serial\n", "serial |\n|---|---|\n| ", "\n", " |\n| ").Replace(plain),
		"by hand": ",#,Name,Host Name,Node Role,BMC MAC,MAC-Address,IP (PDU),IPv4 Address,Serial,Disk S/N,Group (optional),Notes\n" +
			",Rack 1\n" +
			",1,Top,CP0,Control Plane,02:00:00:00:00:09,0:14:22:A:B:1,10.0.0.1,198.18.0.11/24,X1,'00123,-,\"two\nlines\"\n" +
			",#,Name,Host Name,Node Role,BMC MAC,MAC-Address\n" +
			",2,Low,w0,WORKER,,5254.00AA.BB02,,DHCP,X2,n/a,GPU,19\" rack\n",
	} {
		dir := newSite(t)
		first, again, files := run(t, dir, text, false), run(t, dir, text, true), contents(t, dir)
		if first != "create create" || again != "same same" ||
			files["00-14-22-0a-0b-01.yaml"] != profiles.SchemaLine+"role: control-plane\nhostname: cp0\nip: 198.18.0.11\ndisk: {serial: \"00123\"}\n" ||
			files["52-54-00-aa-bb-02.yaml"] != profiles.SchemaLine+"role: worker\ngroup: gpu\nhostname: w0\n" {
			t.Errorf("%s: %s, then %s: %q", name, first, again, files)
		}
	}
}

func TestMACSpellings(t *testing.T) {
	const want = "[00:14:22:0e:01:02]"
	for _, text := range []string{
		"00-14-22-0E-01-02", "0014.220e.0102", "0014-220e-0102", "001422-0e0102", "0014220E0102", "0x0014220e0102",
		"00 14 22 0e 01 02", "0:14:22:e:1:2", "01-00-14-22-0e-01-02", "00–14–22–0e–01–02", "00.14.22.0e.01.02", "0014220e0102, 0014220E0102",
	} {
		if macs, err := parseMACs(text); fmt.Sprint(macs) != want {
			t.Errorf("%q gave %v, %v", text, macs, err)
		}
	}
}

func TestAFaultAnywhereWritesNothing(t *testing.T) {
	const good, m = "mac;name;role;ip;group;disk serial;notes\n02:00:00:00:00:01;a;worker;198.18.0.21;;;\"two\nlines\"\n\n", "02:00:00:00:00:02"
	for row, want := range map[string]string{
		"5.25E+11;b;worker":                         `row 4: "5.25E+11" is a number, so the spreadsheet has probably lost digits of the MAC: format the column as text`,
		"5,25401E+11;b;worker":                      "lost digits of the MAC",
		"1422012345;b;worker":                       "lost digits of the MAC",
		"525.400.123.456;b;worker":                  "lost digits of the MAC",
		"52:54:00:aa:bb;b;worker":                   "row 4: \"52:54:00:aa:bb\" is not a MAC",
		"ff:ff:ff:ff:ff:ff;b;worker":                "no NIC can have",
		";b;worker":                                 "row 4: has no MAC",
		m + ";b;boss":                               `row 4: unknown role "boss"`,
		m + ";\"b\noverwrite: true\";worker":        "is not a hostname",
		m + ";b;worker;192168100200":                "changed the address",
		m + ";b;worker;;;1.23457E+19":               "lost digits of the disk's serial",
		m + ";b;worker;;;;\"open\n02:00:00:00:00:3": "row 4: a cell opens a quote",
		"020000000001;b;worker":                     "row 4: 02:00:00:00:00:01 is in row 2 too",
		m + ";a;worker":                             "row 4: hostname: a belongs to row 2",
		m + ";old;worker":                           "row 4: hostname: old belongs to profiles/old.yaml",
		m + ";b;worker;198.18.0.21":                 "198.18.0.21 belongs to row 2",
		m + ";b;worker;10.0.0.1":                    "row 4: address: 10.0.0.1 is outside",
		m + ";b;worker;;gpus":                       `row 4: group: there is no group "gpus"`,
		"02:00:00:00:00:08;b;worker":                "row 4: mend or remove this file first: profiles/broken.yaml",
	} {
		dir := newSite(t, "old.yaml", "mac: 02:00:00:00:00:09\nhostname: old\n", "broken.yaml", "mac: 02:00:00:00:00:08\nrole: [\n")
		if got := run(t, dir, good+row+"\n", false); !strings.Contains(got, want) {
			t.Errorf("%q gave %s", row, got)
		}
	}
	for text, want := range map[string]string{
		"":                           "no header",
		m + ",a,worker\n":            "no header",
		"mac,role\n":                 "no host under this header",
		"PK\x03\x04":                 "save it as CSV",
		"mac,MAC,role\n" + m + ",,x": "two columns",
	} {
		if got := run(t, newSite(t), text, false); !strings.Contains(got, want) {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestAProfileChangesOnlyWhenToldTo(t *testing.T) {
	const (
		old  = "# top of the rack\nmac: [02:00:00:00:00:01, 02:00:00:00:00:02]\nrole: worker  # for now\nlabels: {a: b}\n"
		head = "mac,hostname,role,ip,overwrite\n02:00:00:00:00:02,"
	)
	dir := newSite(t, "../linked.yaml", old, "groups/worker.yaml", "hostname: w{n}\nip: 198.18.0.21-198.18.0.29\n")
	must(t, os.Symlink("../linked.yaml", filepath.Join(dir, "profiles", "top.yaml")))
	for _, step := range []struct {
		row          string
		update       bool
		action, file string
	}{
		{"w1,worker,198.18.0.21,true", true, "same", old}, // The pool gives these already.
		{"w1,master,198.18.0.21,true", false, "keep", old},
		{"w1,master,,true", true, "update", strings.Replace(old, "worker", "control-plane", 1) + "hostname: w1\n"},
		{"w1,master,,true", true, "same", strings.Replace(old, "worker", "control-plane", 1) + "hostname: w1\n"},
	} {
		if action, file := run(t, dir, head+step.row, step.update), contents(t, dir)["linked.yaml"]; action != step.action || file != step.file {
			t.Errorf("%s gave %s and %q", step.row, action, file)
		}
	}
	if info, err := os.Stat(filepath.Join(dir, "linked.yaml")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestSeveralMACsMakeOneProfile(t *testing.T) {
	dir := newSite(t)
	run(t, dir, "mac,role\n\"020000000001, 020000000002\",worker\n020000000003,\n", false)
	files := contents(t, dir)
	if _, made := files["02-00-00-00-00-03.yaml"]; made || files["02-00-00-00-00-01.yaml"] != profiles.SchemaLine+"mac: [\"02:00:00:00:00:01\", \"02:00:00:00:00:02\"]\nrole: worker\n" {
		t.Errorf("got %q", files)
	}
}

func TestAHostIsImportedBeforeItHasWhatATemplateNeeds(t *testing.T) {
	dir := newSite(t, "groups/worker.bu", "variant: fcos\nversion: 1.5.0\npasswd: {users: [{name: '{{ .user }}'}]}\n")
	if got := run(t, dir, plain, false); got != "create create" {
		t.Error(got)
	}
}

func TestProfilesThatCannotBeListedStopAnImport(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "profiles"), nil, 0o600))
	s, err := parse([]byte(plain))
	must(t, err)
	if _, err := s.Import(dir, false, true); err == nil || !strings.Contains(err.Error(), "cannot read the site's profiles") {
		t.Error(err)
	}
}
