package rootfs

import (
	"crypto/sha512"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/internal/agent"
	"github.com/bootd/bootd/profiles"
)

// parse insists on spec 3.2, without so much as a warning.
func parse(t *testing.T, data []byte, err error) types.Config {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	config, report, err := v3_2.Parse(data)
	if err != nil || len(report.Entries) > 0 {
		t.Fatalf("%v: %s", err, report)
	}
	return config
}

func expectFile(t *testing.T, config types.Config, path string, mode int, text string) {
	t.Helper()
	i := slices.IndexFunc(config.Storage.Files, func(f types.File) bool { return f.Path == path })
	if i < 0 {
		t.Fatalf("no %s", path)
	}
	f := config.Storage.Files[i]
	got, err := dataurl.DecodeString(*f.Contents.Source)
	if err != nil {
		t.Fatal(err)
	}
	if string(got.Data) != text || *f.Mode != mode || *f.Contents.Compression != "" {
		t.Errorf("%s has mode %o, compression %q and\n%s", path, *f.Mode, *f.Contents.Compression, got.Data)
	}
}

func TestLiveConfig(t *testing.T) {
	live := Live{
		InstallURL: "http://198.18.0.1:8080/install/s3cret", AgentURL: "http://198.18.0.1:8080/agent/amd64",
		AgentSHA512: sha512.Sum512([]byte("agent")), SSHKeys: []string{"ssh-ed25519 AAAA", "ssh-ed25519 AAAA"},
	}
	data, err := LiveConfig(live)
	config := parse(t, data, err)
	expectFile(t, config, agent.InstallURLFile, 0o600, live.InstallURL+"\n")
	expectFile(t, config, "/etc/udev/rules.d/64-md-raid-assembly.rules", 0o644, "")
	program := config.Storage.Files[0]
	if *program.Contents.Source != live.AgentURL || *program.Contents.Verification.Hash != fmt.Sprintf("sha512-%x", live.AgentSHA512) {
		t.Errorf("the agent is not fetched by its hash: %s", data)
	}
	guard, installer := config.Systemd.Units[0], config.Systemd.Units[1]
	if !*guard.Enabled || !strings.Contains(*guard.Contents, "ExecStart="+program.Path+" guard\n") ||
		installer.Contents != nil || !strings.Contains(*installer.Dropins[0].Contents, "ExecStopPost=-"+program.Path+" result\n") {
		t.Errorf("the units do not run the agent: %s", data)
	}
	if unseal := config.Systemd.Units[2]; !*unseal.Enabled || !strings.Contains(*unseal.Contents, "ExecStart="+program.Path+" unseal\n") {
		t.Errorf("no unit opens a sealed config: %s", data)
	}
	if strings.Contains(string(data), "s3cret") || strings.Contains(string(data), "installer.d") {
		t.Errorf("a unit shows the secret, or there is an installer.d file: %s", data)
	}

	live.InPlace, live.Hostname = true, "sno"
	data, err = LiveConfig(live)
	expectFile(t, parse(t, data, err), "/etc/hostname", 0o644, "sno\n")

	live.AgentURL = "/agent"
	if _, err := LiveConfig(live); err == nil {
		t.Error("a relative agent URL was taken")
	}
}

func fragment(name, version, body string) profiles.Fragment {
	return profiles.Fragment{File: name, JSON: fmt.Appendf(nil, `{"ignition":{"version":%q}%s}`, version, body)}
}

func motd(text string) string {
	return `,"storage":{"files":[{"path":"/etc/motd","mode":420,"contents":{"compression":"","source":"data:,` + text + `"}}]}`
}

func TestHostConfigLayers(t *testing.T) {
	host := Host{
		Role: []byte(`{"ignition":{"version":"3.2.0","config":{"merge":[{"source":"https://api-int.example.com:22623/config/master"}]}},
			"passwd":{"users":[{"name":"core","sshAuthorizedKeys":["role","both"]}]},
			"storage":{"files":[{"path":"/etc/hostname","contents":{"compression":"gzip","source":"data:,role"}}]}}`),
		Fragments: []profiles.Fragment{fragment("group.bu", "3.0.0", motd("group")), fragment("host.bu", "3.1.0", motd("host"))},
		Hostname:  "cp0", MAC: boot.MAC{0x52, 0x54, 0, 0xaa, 0xbb, 1}, SSHKeys: []string{"both", "site"},
	}
	data, err := HostConfig(host)
	config := parse(t, data, err)
	expectFile(t, config, "/etc/hostname", 0o644, "cp0\n")
	expectFile(t, config, "/etc/motd", 0o644, "host")
	if keys := fmt.Sprint(config.Passwd.Users[0].SSHAuthorizedKeys); keys != "[role both site]" || len(config.Ignition.Config.Merge) != 1 {
		t.Errorf("keys %s, merges %v", keys, config.Ignition.Config.Merge)
	}

	own := fragment("host.ign", "3.2.0", strings.Replace(motd("own"), "motd", "hostname", 1))
	data, err = HostConfig(Host{Hostname: "cp0", Fragments: []profiles.Fragment{own}})
	config = parse(t, data, err)
	expectFile(t, config, "/etc/hostname", 0o644, "own")
	if len(config.Storage.Files) != 1 {
		t.Errorf("a DHCP host has a keyfile: %s", data)
	}
}

func TestHostConfigIsNoNewerThanItsParts(t *testing.T) {
	for minor := range 7 {
		data, err := HostConfig(Host{Fragments: []profiles.Fragment{
			fragment("a", fmt.Sprintf("3.%d.0", minor), ""), fragment("b", "3.1.0", ""),
		}})
		if want := fmt.Sprintf(`"version":"3.%d.0"`, max(minor, 2)); err != nil || !strings.Contains(string(data), want) {
			t.Errorf("got %s, error %v; want %s", data, err, want)
		}
	}
}

func TestHostConfigNamesTheBadFile(t *testing.T) {
	base := fragment("good.bu", "3.2.0", `,"storage":{"files":[{"path":"/etc/a","contents":{"source":"https://example.com/a","httpHeaders":[{"name":"a","value":"b"}]}}]}`)
	for want, bad := range map[string]profiles.Fragment{
		"unexpected end": {File: "bad.ign", JSON: []byte("{")},
		"not a config":   {File: "bad.ign"},
		"2.2.0":          fragment("bad.ign", "2.2.0", ""),
		"experimental":   fragment("bad.ign", "3.7.0-experimental", ""),
		"files.0.path":   fragment("bad.ign", "3.2.0", `,"storage":{"files":[{"path":"relative"}]}`),
		"clashes":        fragment("bad.ign", "3.2.0", `,"storage":{"files":[{"path":"/etc/a","contents":{"source":"data:,a"}}]}`),
		"would discard":  {File: "bad.ign", JSON: []byte(`{"ignition":{"version":"3.2.0","config":{"replace":{"source":"data:,"}}}}`)},
		"config version": fragment("bad.ign", "3.2.1", ""),
	} {
		_, err := HostConfig(Host{Fragments: []profiles.Fragment{base, bad, fragment("later.bu", "3.2.0", "")}})
		if err == nil || !strings.HasPrefix(err.Error(), "bad.ign") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
