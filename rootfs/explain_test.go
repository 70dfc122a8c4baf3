package rootfs

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bootd/bootd/boot"
	"github.com/bootd/bootd/profiles"
)

func explained(t *testing.T, host Host) (Explanation, string) {
	t.Helper()
	explanation, err := Explain(host, "cluster/worker.ign")
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(explanation)
	if err != nil {
		t.Fatal(err)
	}
	return explanation, string(text)
}

func units(contents string) string {
	return fmt.Sprintf(`,"systemd":{"units":[{"name":"a.service","contents":%[1]q,"dropins":[{"name":"b.conf","contents":%[1]q}]}]}`, contents)
}

// The planted secret is 5ec2e7, which a hash can hold too.
func secretPlaces() []string {
	resources := []string{
		`{"source":"data:,5ec2e7"}`,
		`{"source":"data:;base64,5ec2e7AA"}`,
		`{"source":"https://5ec2e7:5ec2e7@example.com/a?5ec2e7=5ec2e7#5ec2e7"}`,
		`{"source":"https://user:1/5ec2e7@example.com/a"}`,
		`{"source":"s3://bucket/a?versionId=5ec2e7"}`,
		`{"source":"https://example.com/a","httpHeaders":[{"name":"5ec2e7","value":"5ec2e7"}]}`,
		`{"source":"https://example.com/a","verification":{"hash":"sha256-5ec2e7` + strings.Repeat("0", 58) + `"}}`,
	}
	var places []string
	for _, holder := range []string{
		`,"config":{"merge":[%s]}}`,
		`,"security":{"tls":{"certificateAuthorities":[%s]}}}`,
		`},"storage":{"files":[{"path":"/etc/a","contents":%s}]}`,
		`},"storage":{"files":[{"path":"/etc/hostname","append":[%s]}]}`,
		`},"storage":{"luks":[{"name":"a","device":"/dev/a","keyFile":%s}]}`,
	} {
		for _, resource := range resources {
			places = append(places, fmt.Sprintf(holder, resource))
		}
	}
	for _, line := range []string{
		"Environment=A=5ec2e7", " Environment = \"A=5ec2e7\"\r", "#Environment=A=5ec2e7", "SetCredential=a:5ec2e7",
		"Environment=A=b \\\n# a comment\n  B=5ec2e7 \\\r\n C=5ec2e7", "StandardInputText=5ec2e7",
		"ExecStart=curl 'https://a:5ec2e7@example.com/?t=5ec2e7'",
	} {
		places = append(places, "}"+units("[Service]\n"+line+"\n"))
	}
	return append(places,
		`,"proxy":{"httpProxy":"http://a:5ec2e7@example.com","httpsProxy":"https://5ec2e7@example.com"}}`,
		`},"storage":{"files":[{"path":"/etc/hostname","contents":{"source":"data:,5ec2e7"}}]}`,
		`},"passwd":{"users":[{"name":"core","passwordHash":"5ec2e7"}],"groups":[{"name":"a","passwordHash":"5ec2e7"}]}`,
		`},"kernelArguments":{"shouldExist":["rd.iscsi.password=5ec2e7","console=tty0 a=5ec2e7"],"shouldNotExist":["a=5ec2e7"]}`,
		`},"storage":{"luks":[{"name":"a","device":"/dev/a","options":["5ec2e7"],"clevis":{"custom":{"pin":"sss","config":"5ec2e7"}}}]}`,
		`},"storage":{"luks":[{"name":"a","device":"/dev/a","clevis":{"tang":[{"url":"http://a:5ec2e7@example.com","thumbprint":"5ec2e7"}]}}]}`,
	)
}

func TestExplainHidesEverySecret(t *testing.T) {
	var hosts []Host
	for _, place := range secretPlaces() {
		config := []byte(`{"ignition":{"version":"3.4.0"` + place + "}")
		hosts = append(hosts, Host{Fragments: []profiles.Fragment{{File: "a.bu", JSON: config}}}, Host{Role: config})
	}
	role := fragment("", "3.2.0", units("[Service]\nExecStart=login 5ec2e7\n")).JSON
	enables := fragment("a.bu", "3.2.0", `,"systemd":{"units":[{"name":"a.service","enabled":true}]}`)
	hosts = append(hosts, Host{Role: role}, Host{Role: role, Fragments: []profiles.Fragment{enables}})
	for _, host := range hosts {
		served, err := HostConfig(host)
		if err != nil || !strings.Contains(string(served), "5ec2e7") {
			t.Fatalf("no secret was planted in %s: %v", host.Role, err)
		}
		if _, text := explained(t, host); strings.Contains(text, "5ec2e7") || !strings.Contains(text, "(hidden, ") {
			t.Errorf("the secret shows: %s", text)
		}
	}
}

func TestExplain(t *testing.T) {
	explanation, text := explained(t, Host{
		Role: []byte(`{"ignition":{"version":"3.2.0","config":{"merge":[{"source":"https://api-int.example.com:22623/config/worker"}]}},
			"passwd":{"users":[{"name":"core"}]},"storage":{"files":[{"path":"/etc/localtime"}]}}`),
		Hostname: "w0", MAC: nicMAC(1), Network: boot.Network{MTU: 9000}, SSHKeys: []string{"ssh-ed25519 AAAA"},
		Fragments: []profiles.Fragment{
			fragment("all.bu", "3.3.0", motd("group")+`,"kernelArguments":{"shouldExist":["nosmt","hugepages=4"]}`),
			fragment("rack.bu", "3.2.0", `,"storage":{"links":[{"path":"/etc/localtime","target":"/UTC"}],"directories":[{"path":"/var/a"}]}`),
			fragment("w0.bu", "3.3.0", motd("host")+`,"kernelArguments":{"shouldNotExist":["nosmt"]}`+
				units("[Service]\nEnvironment=A=b\nEnvironmentFile=/etc/a\nExecStart=/bin/true\n")),
		},
	})
	want := []Source{
		{"directory /var/a", "rack.bu"},
		{"drop-in a.service.d/b.conf", "w0.bu"},
		{"file /etc/NetworkManager/system-connections/bootd.nmconnection", "bootd"},
		{"file /etc/hostname", "bootd"},
		{"file /etc/motd", "all.bu"},
		{"file /etc/motd", "w0.bu"},
		{"kernel argument hugepages=4", "all.bu"},
		{"link /etc/localtime", "rack.bu"},
		{"merged config https://api-int.example.com:22623/config/worker", "cluster/worker.ign"},
		{"removed kernel argument nosmt", "w0.bu"},
		{"unit a.service", "w0.bu"},
		{"user core", "cluster/worker.ign"},
		{"user core", "bootd"},
	}
	if !slices.Equal(explanation.Sources, want) {
		t.Errorf("got  %v\nwant %v", explanation.Sources, want)
	}
	for _, shown := range []string{
		`"data:,w0\n"`, `\nmtu=9000\n`, `"source":"(hidden, 4 bytes)"`, `"mode":420`, `"ssh-ed25519 AAAA"`, `"target":"/UTC"`, `"version":"3.3.0"`,
		`"[Service]\nEnvironment=(hidden, 3 bytes)\nEnvironmentFile=/etc/a\nExecStart=/bin/true\n"`,
	} {
		if !strings.Contains(text, shown) {
			t.Errorf("no %s in %s", shown, text)
		}
	}

	if _, err := Explain(Host{Role: []byte("{")}, "cluster/worker.ign"); err == nil || !strings.HasPrefix(err.Error(), "cluster/worker.ign: ") {
		t.Errorf("a bad role file gave %v", err)
	}
}
